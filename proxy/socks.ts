import type { UpstreamFailure } from '../core/vocabulary.ts';
import type { Caller } from '../gate/attempt.ts';
import { parseHost } from '../policy/host.ts';
import { type Client, ReadFailure, SILENT } from './client.ts';
import { withLogin } from './credentials.ts';
import { unreadableTarget } from './http/target.ts';
import type { Services } from './services.ts';
import { openTunnel, type Responder } from './tunnel.ts';
import * as socks from './wire/socks5.ts';

const FAILURE_REPLY: Partial<Record<UpstreamFailure, number>> = {
  'connect-refused': socks.REPLY.connectionRefused,
  'parent-refused': socks.REPLY.generalFailure,
};
const NO_METHOD = new ReadFailure('malformed', 'no supported way to authenticate');

export async function serveSocks(services: Services, client: Client): Promise<void> {
  const { gate } = services;
  const closeWith = (code: number): void => client.closeWith(socks.socksReply(code));

  const caller = await authenticate(client);
  const request = caller instanceof ReadFailure ? caller : await client.read(socks.parseSocksRequest);
  if (request === SILENT) return client.connection.destroy();
  if (caller instanceof ReadFailure || request instanceof ReadFailure) {
    const { reason, detail } = request as ReadFailure;
    gate.refuse(client.caller, { channel: 'socks', detail }, reason);
    if (request === NO_METHOD) return client.closeWith(socks.methodChoice(socks.METHOD.unacceptable));
    return closeWith(socks.REPLY.notAllowed);
  }

  const { port } = request;
  const host = parseHost(request.host);
  if (request.command !== socks.CONNECT_COMMAND) {
    gate.refuse(caller, { channel: 'socks', host, port, detail: 'only the CONNECT command is served' }, 'malformed');
    return closeWith(socks.REPLY.commandNotSupported);
  }
  if (!host || port === 0) {
    const detail = unreadableTarget(`${request.host}:${port}`, 'a host and port');
    gate.refuse(caller, { channel: 'socks', detail }, 'malformed');
    return closeWith(socks.REPLY.notAllowed);
  }
  const responder: Responder = {
    established: () => client.connection.write(socks.socksReply(socks.REPLY.succeeded)),
    refused: () => closeWith(socks.REPLY.notAllowed),
    failed: (_destination, { failure }) => closeWith(FAILURE_REPLY[failure] ?? socks.REPLY.hostUnreachable),
  };
  await openTunnel(services, { client, caller, attempt: { channel: 'socks', host, port, protocol: 'tcp' }, responder });
}

/** Any login is accepted here. The gate judges it with the request, so that a refusal names the destination. */
async function authenticate(client: Client): Promise<Caller | ReadFailure> {
  const methods = await client.read(socks.parseGreeting);
  if (methods instanceof ReadFailure) return methods;
  const method = [socks.METHOD.password, socks.METHOD.none].find((candidate) => methods.includes(candidate));
  if (method === undefined) return NO_METHOD;
  client.connection.write(socks.methodChoice(method));
  if (method === socks.METHOD.none) return client.caller;

  const login = await client.read(socks.parseLogin);
  if (login instanceof ReadFailure) return login;
  client.connection.write(socks.LOGIN_ACCEPTED);
  return withLogin(client.caller, login.user, login.password);
}
