import { generateKeyPairSync, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import {
  type ClientHttp2Session,
  connect as connectHttp2,
  createSecureServer,
  type Http2ServerRequest,
  type Http2ServerResponse,
} from 'node:http2';
import type { AddressInfo, Socket } from 'node:net';
import { join } from 'node:path';
import { connect as connectTls, createSecureContext, type SecureContext, type TLSSocket } from 'node:tls';
import { authorityCertificate, issuerOf, publicKeyOf, serverCertificate } from '../../proxy/tls/certificates.ts';
import { openTunnel } from './clients.ts';
import type { Harness } from './harness.ts';
import { LOOPBACK } from './upstreams.ts';

export const SITE = 'www.allowed.test';

export type Handler = (request: Http2ServerRequest, response: Http2ServerResponse) => void;

/** An HTTPS server for every name under `allowed.test`, behind an outgate that inspects. `/` is answered at once. */
export class InspectedOrigin {
  /** Every request but those for `/`. */
  requests = 0;
  readonly #harness: Harness;
  readonly #sockets = new Set<Socket>();
  #port = 0;
  #trust: SecureContext | undefined;

  private constructor(harness: Harness) {
    this.#harness = harness;
  }

  /** Starts outgate too. */
  static async start(harness: Harness, handle: Handler): Promise<InspectedOrigin> {
    const origin = new InspectedOrigin(harness);
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const root = authorityCertificate(privateKey);
    const wildcard = { kind: 'name', text: '*.allowed.test' } as const;
    const cert = serverCertificate(issuerOf(root, privateKey), publicKeyOf(privateKey), wildcard).toString();
    const key = privateKey.export({ type: 'pkcs8', format: 'pem' });
    const server = createSecureServer({ key, cert, allowHTTP1: true, maxSessionMemory: 1000 }, (request, response) => {
      if (request.url === '/') return void response.end('hello');
      origin.requests++;
      handle(request, response);
    });
    server.on('connection', (socket) => origin.#keep(socket));
    await once(server.listen({ port: 0, host: LOOPBACK, backlog: 4096 }), 'listening');
    origin.#port = (server.address() as AddressInfo).port;
    harness.finally(() => {
      server.close();
      origin.disconnect();
    });

    const rootFile = join(harness.data, '..', 'root.pem');
    writeFileSync(rootFile, root.toString());
    harness.wrapper = ['env', `SSL_CERT_FILE=${rootFile}`];
    harness.writePolicy(
      `${harness.upstreams.policy()}  - { host: .allowed.test, ports: [${origin.#port}], private: true }\n`,
    );
    await harness.start('--inspect');
    const authority = new X509Certificate(readFileSync(join(harness.data, 'keys/authority.pem')));
    origin.#trust = createSecureContext({ ca: authority.toString() });
    return origin;
  }

  /** TLS through outgate, which alone is trusted. Nothing where the tunnel or the handshake fails. */
  async tls(protocol: 'h2' | 'http/1.1', servername = SITE): Promise<TLSSocket | undefined> {
    const { socket, status } = await openTunnel(this.#harness.outgate.ports.proxy, `${servername}:${this.#port}`);
    this.#keep(socket);
    if (status !== 200) return undefined;
    const secured = connectTls({ socket, servername, secureContext: this.#trust, ALPNProtocols: [protocol] });
    return once(
      secured.on('error', () => {}),
      'secureConnect',
    ).then(
      () => secured,
      () => undefined,
    );
  }

  async session(): Promise<ClientHttp2Session> {
    const socket = await this.tls('h2');
    if (!socket) throw new Error('an inspected connection could not be opened');
    return connectHttp2(`https://${SITE}`, { createConnection: () => socket, maxSessionMemory: 1000 }).on(
      'error',
      () => {},
    );
  }

  /** Checks the harness's own probes, and a request on a new inspected connection. */
  async checkEnforcement(when: string): Promise<void> {
    await this.#harness.checkEnforcement(when);
    const session = await this.session();
    const [headers] = await once(session.request().resume(), 'response');
    session.destroy();
    this.#harness.check(`an inspected request is answered ${when}`, headers[':status'] === 200);
  }

  /** Closes both ends of everything. */
  disconnect(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  #keep(socket: Socket): void {
    this.#sockets.add(socket.on('error', () => {}).on('close', () => this.#sockets.delete(socket)));
  }
}
