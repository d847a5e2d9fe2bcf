import { type SecureContext, TLSSocket } from 'node:tls';
import { errorCode } from '../../core/errors.ts';
import type { Connection } from '../../net/connection.ts';
import { fromSocket } from '../../net/sockets.ts';

export interface TerminationOptions {
  secureContext: SecureContext;
  /** The application protocols to choose from, the preferred first. */
  protocols: string[];
  /** Asks the client for a certificate, which is never verified. */
  requestCert: boolean;
  timeLimitMs: number;
}

export type Termination =
  | { status: 'secure'; connection: Connection; hasClientCertificate: boolean }
  | { status: 'failed'; code: string }
  | { status: 'closed' | 'timeout' };

/** Answers the ClientHello that is unread on `transport`. */
export function terminateTls(transport: Connection, options: TerminationOptions): Promise<Termination> {
  const { secureContext, protocols, requestCert, timeLimitMs } = options;
  const socket = new TLSSocket(transport.toSocket(), {
    isServer: true,
    secureContext,
    ALPNProtocols: protocols.length > 0 ? protocols : undefined,
    requestCert,
    rejectUnauthorized: false,
  });
  return new Promise((resolve) => {
    const settle = (termination: Termination): void => {
      clearTimeout(timer);
      resolve(termination);
    };
    const timer = setTimeout(settle, timeLimitMs, { status: 'timeout' });
    const onClose = (): void => settle({ status: 'closed' });
    socket.once('end', onClose).once('close', onClose);
    socket.on('error', (error) => {
      const code = errorCode(error) ?? '';
      settle(code.startsWith('ERR_SSL_') ? { status: 'failed', code } : { status: 'closed' });
    });
    socket.once('secure', () => {
      const hasClientCertificate = requestCert && socket.getPeerX509Certificate() !== undefined;
      settle({ status: 'secure', connection: fromSocket(socket, transport), hasClientCertificate });
    });
  });
}
