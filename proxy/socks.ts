import type { UpstreamFailure } from '../core/vocabulary.ts';
import type { Caller } from '../gate/attempt.ts';
import { parseHost } from '../policy/host.ts';
import { withLogin } from './credentials.ts';
import type { Doorway } from './doorway.ts';
import type { Services } from './services.ts';
import { type Dialect, openTunnel } from './tunnel.ts';
import { unreadableTarget } from './unreadable-target.ts';
import * as socks from './wire/socks5.ts';

const FAILURE_REPLY: Partial<Record<UpstreamFailure, number>> = {
  'connect-refused': socks.REPLY.connectionRefused,
  'parent-refused': socks.REPLY.generalFailure,
};

const DIALECT: Dialect = {
  established: (link) => link.send(socks.socksReply(socks.REPLY.succeeded)),
  refused: (door) => door.closeWith(socks.socksReply(socks.REPLY.notAllowed)),
  failed: (door, _attempt, { failure }) =>
    door.closeWith(socks.socksReply(FAILURE_REPLY[failure] ?? socks.REPLY.hostUnreachable)),
};

export function serveSocks(services: Services, door: Doorway): void {
  door.onTrouble = ({ reason, detail }) =>
    DIALECT.refused(door, services.gate.refuse(door.caller, { channel: 'socks', detail }, reason));
  const readRequest = (caller: Caller): void =>
    door.expect(socks.parseSocksRequest, (request) => serveRequest(services, door, caller, request));

  door.expect(socks.parseGreeting, (methods) => {
    if (methods.includes(socks.METHOD.password)) {
      door.link.send(socks.methodChoice(socks.METHOD.password));
      // Any login is taken here. The gate judges it with the request, so that a refusal names the destination.
      door.expect(socks.parseLogin, ({ user, password }) => {
        door.link.send(socks.LOGIN_ACCEPTED);
        readRequest(withLogin(door.caller, user, password));
      });
    } else if (methods.includes(socks.METHOD.none)) {
      door.link.send(socks.methodChoice(socks.METHOD.none));
      readRequest(door.caller);
    } else {
      services.gate.refuse(door.caller, { channel: 'socks', detail: 'no supported way to authenticate' }, 'malformed');
      door.closeWith(socks.methodChoice(socks.METHOD.unacceptable));
    }
  });
}

function serveRequest(services: Services, door: Doorway, caller: Caller, request: socks.SocksRequest): void {
  const { gate } = services;
  const { port } = request;
  const host = parseHost(request.host);
  if (request.command !== socks.CONNECT_COMMAND) {
    gate.refuse(caller, { channel: 'socks', host, port, detail: 'only the CONNECT command is served' }, 'malformed');
    door.closeWith(socks.socksReply(socks.REPLY.commandNotSupported));
  } else if (host && port > 0) {
    const attempt = { channel: 'socks' as const, host, port, protocol: 'tcp' };
    openTunnel(services, { door, caller, attempt, dialect: DIALECT, needsGuard: true });
  } else {
    const detail = unreadableTarget(`${request.host}:${port}`, 'a host and port');
    DIALECT.refused(door, gate.refuse(caller, { channel: 'socks', detail }, 'malformed'));
  }
}
