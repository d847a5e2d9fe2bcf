import type { Client } from './client.ts';
import { withProxyAuthorization } from './credentials.ts';
import type { RequestHead } from './http/exchange.ts';
import { fieldValue } from './http/fields.ts';
import { parseRawAuthority, unreadableTarget } from './http/target.ts';
import { encodeReply, failureReply, refusalReply } from './replies.ts';
import type { Services } from './services.ts';
import { openTunnel, type Responder } from './tunnel.ts';

const ESTABLISHED = Buffer.from('HTTP/1.1 200 Connection established\r\n\r\n');

/** Returns true after a 407 that left the connection open, since git and Maven send their credentials on the same one. */
export async function serveConnect(
  services: Services,
  client: Client,
  { target, headers }: RequestHead,
): Promise<boolean> {
  const { connection } = client;
  let awaitsCredentials = false;
  const responder: Responder = {
    established: () => connection.write(ESTABLISHED),
    refused(denial) {
      awaitsCredentials = denial.challenge && connection.unread.length === 0 && !connection.hasUnsent;
      if (awaitsCredentials) connection.write(encodeReply(refusalReply(denial), 'keep-alive'));
      else client.closeWith(encodeReply(refusalReply(denial)));
    },
    failed: (destination, error) => client.closeWith(encodeReply(failureReply(destination, error))),
  };

  const caller = withProxyAuthorization(client.caller, fieldValue(headers, 'proxy-authorization'));
  const destination = parseRawAuthority(target);
  if (destination) {
    const attempt = { channel: 'connect' as const, host: destination.host, port: destination.port, protocol: 'tcp' };
    await openTunnel(services, { client, caller, attempt, responder });
  } else {
    const detail = unreadableTarget(target, 'HOST:PORT');
    responder.refused(services.gate.refuse(caller, { channel: 'connect', detail }, 'malformed'));
  }
  return awaitsCredentials;
}
