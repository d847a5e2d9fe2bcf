// A real gate and proxy in the test's own process, with a scripted resolver and loopback servers behind it.
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, onTestFinished, vi } from 'vitest';
import { Gate } from '../../gate/gate.ts';
import { fromSocket } from '../../net/sockets.ts';
import { parseHost } from '../../policy/host.ts';
import { parsePolicy } from '../../policy/parse.ts';
import { defaultLimits } from '../../proxy/limits.ts';
import { ForwardProxy } from '../../proxy/proxy.ts';
import { Dialer } from '../../proxy/upstream/dialer.ts';

export const eventually = (check) => vi.waitFor(check, { timeout: 15_000, interval: 5 });

/** Lets the event loop go round, so that the proxy reads what has been sent so far. */
export async function turns(count) {
  for (let turn = 0; turn < count; turn++) await nextTurn();
}

/** Puts the timers under the test's control, and returns the way to let seconds pass. Sockets stay real. */
export function fakeTime() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  return (seconds) => void vi.advanceTimersByTime(seconds * 1000);
}

/** Waits for a check that holds only once some timer of the proxy has fired, with the timers running fast. */
export const inFakeTime = (check) =>
  eventually(() => {
    vi.advanceTimersByTime(100);
    return check();
  });

export const allowing = (host, ...ports) => `allow: [{ host: ${host}, ports: [${ports}], private: true }]`;

/** Listens on loopback until the test ends, and keeps every socket that it accepted. */
export async function listen(server, address = '127.0.0.1', port = 0) {
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  await once(server.listen(port, address), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return { port: server.address().port, sockets, server };
}

export async function tcpServer(onConnection = (_socket) => {}, address = '127.0.0.1') {
  const chunks = [];
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    socket.on('data', (chunk) => chunks.push(chunk));
    onConnection(socket);
  });
  return { ...(await listen(server, address)), received: () => Buffer.concat(chunks) };
}

export const echoServer = (address?) => tcpServer((socket) => socket.pipe(socket), address);

export async function webServer(handle = (_request, response) => response.end('hello')) {
  const requests = [];
  const server = createHttpServer((request, response) => {
    requests.push(request);
    handle(request, response);
  });
  return { ...(await listen(server)), requests };
}

export async function closedPort() {
  const { port, server } = await listen(createServer());
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** A raw client that keeps all it is sent. */
export class Client {
  chunks = [];
  error;

  constructor(port, host = '127.0.0.1') {
    this.socket = connect({ port, host, allowHalfOpen: true, noDelay: true });
    this.socket.on('data', (chunk) => this.chunks.push(chunk)).on('error', (error) => (this.error = error.code));
    this.ended = new Promise((resolve) => this.socket.on('end', resolve).on('close', resolve));
    onTestFinished(() => void this.socket.destroy());
  }

  get bytes() {
    return Buffer.concat(this.chunks);
  }

  get text() {
    return this.bytes.toString('latin1');
  }

  send(...parts) {
    this.socket.write(Buffer.concat(parts.map((part) => Buffer.from(part))));
    return this;
  }

  async sees(text) {
    await eventually(() => expect(this.text).toContain(text));
    return this;
  }

  /** All that it got by the time the other side had finished. */
  async reply() {
    await this.ended;
    return this.text;
  }
}

export async function startRig(policyText, options = {}) {
  const { names = {}, limits = {}, parent, declared, source, control, authority, roots, inside, observe } = options;
  const rig = { events: [], outcomes: [], lookups: [], faults: [], transferred: { sent: 0, received: 0 } };
  const resolver = {
    addressesOf(name) {
      rig.lookups.push(name);
      const settle = (found) => (found.failure ? found : { addresses: found.map(parseHost) });
      const answer = typeof names[name] === 'function' ? names[name]() : (names[name] ?? ['127.0.0.1']);
      return answer instanceof Promise ? answer.then(settle) : settle(answer);
    },
    searchList: [],
    known: () => undefined,
    lastAddressesOf: () => [],
    namesAt: (address) => Object.keys(names).filter((name) => names[name].includes?.(address)),
  };
  const gate = new Gate({
    resolver,
    goesViaParent: parent?.carries,
    run: 'test',
    ...options.gate,
    policy: typeof policyText === 'string' ? parsePolicy(policyText) : policyText,
    attributor: {
      findProcess: () => undefined,
      attribute: (clues) => ({
        origin: clues.declared?.origin ?? 'unknown',
        evidence: clues.declared?.by ?? 'none',
        observer: clues.method && observe?.(),
      }),
    },
    sink: {
      decision: (event) => rig.events.push(event),
      closed: (event, outcome) => rig.outcomes.push({ host: event.host, ...outcome }),
      transferred(_event, sent, received) {
        rig.transferred.sent += sent;
        rig.transferred.received += received;
      },
    },
  });
  if (source) {
    const identify = gate.identify.bind(gate);
    gate.identify = (peer, declaration) => identify({ ...peer, localAddress: source }, declaration);
  }
  const allLimits = { ...defaultLimits(), ...limits };
  const dialer = new Dialer({ resolver, parent, timeLimitMs: allLimits.connectMs, inside });
  if (roots) dialer.trust(roots);
  const onFault = (error) => rig.faults.push(error);
  const proxy = new ForwardProxy(
    { gate, dialer, limits: allLimits, onFault, authority },
    control ?? (async () => ({ status: 404 })),
  );
  const listener = await proxy.listen({ address: '127.0.0.1', port: 0 }, declared);
  const { port } = listener.endpoint;
  gate.ownListeners.add({ address: '127.0.0.1', port });
  onTestFinished(async () => {
    listener.close();
    await gate.close();
    await proxy.close();
    expect(rig.faults).toEqual([]);
    expect(rig.outcomes).toHaveLength(rig.events.filter((event) => event.verdict !== 'deny').length);
  });

  return Object.assign(rig, {
    gate,
    proxy,
    port,
    client: () => new Client(port),
    ask: (...parts) => new Client(port).send(...parts),
    connect: (target, headers = '') => new Client(port).send(`CONNECT ${target} HTTP/1.1\r\n${headers}\r\n`),
    /** An open tunnel whose client has forgotten the 200. */
    async tunnel(target, headers = '') {
      const client = await rig.connect(target, headers).sees('200 Connection established\r\n\r\n');
      client.chunks = [client.bytes.subarray(client.text.indexOf('\r\n\r\n') + 4)];
      return client;
    },
    /** A client that believes it has connected to this address. */
    async captured(remoteAddress, remotePort, forwardTo?) {
      const peer = { transport: 'tcp', localAddress: '127.0.0.1', localPort: 1, remoteAddress, remotePort };
      const server = createServer({ allowHalfOpen: true, pauseOnConnect: true }, (socket) =>
        proxy.acceptCaptured(fromSocket(socket), peer, forwardTo),
      );
      return new Client((await listen(server)).port);
    },
    reasons: () => rig.events.map((event) => `${event.verdict} ${event.reason}`),
    endings: () => rig.outcomes.map((outcome) => outcome.ended),
    settled: () => eventually(() => expect([gate.isIdle, proxy.connections]).toEqual([true, 0])),
  });
}

/** An allowed server that gives every request the same bytes. */
export async function answering(reply) {
  const server = await tcpServer((socket) => socket.on('data', () => socket.write(reply)));
  const rig = await startRig(allowing('allowed.test', server.port));
  const request = (headers = '') => `GET http://allowed.test:${server.port}/ HTTP/1.1\r\n${headers}\r\n`;
  return { server, rig, request };
}

export const basic = (login) => `Proxy-Authorization: Basic ${Buffer.from(login).toString('base64')}\r\n`;
