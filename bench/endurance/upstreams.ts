import { createSocket, type RemoteInfo } from 'node:dgram';
import { once } from 'node:events';
import { createServer as createWebServer } from 'node:http';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import dnsPacket, { type Packet } from 'dns-packet';

export const LOOPBACK = '127.0.0.1';
/** Only a forged answer leads here. */
const FORGED_ADDRESS = '127.0.0.2';
const BACKLOG = 4096;
const BLOCK = Buffer.alloc(2 ** 16, 'x');

export type ResolverMode = 'honest' | 'dead' | 'lying';

/** All that outgate can reach in a scenario: a resolver, three allowed servers, and a trap that nothing may touch. */
export class Upstreams {
  readonly ports = { echo: 0, web: 0, firehose: 0, trap: 0, resolver: 0 };
  resolverMode: ResolverMode = 'honest';
  /** Connections to the trap, and queries for names that are not listed. */
  leaks = 0;
  firehoseBytes = 0;
  readonly #resolver = createSocket('udp4');
  readonly #servers: Server[] = [];
  readonly #sockets = new Set<Socket>();

  /** `extra` is one more listed name, so that the text can change. */
  policy(extra = 'extra'): string {
    const { echo, web, firehose, trap } = this.ports;
    return [
      'allow:',
      `  - { host: .allowed.test, ports: [${[echo, web, firehose]}], private: true }`,
      `  - rebound.listed.test:${trap}`,
      `  - ${extra}.listed.test`,
      '',
    ].join('\n');
  }

  async start(): Promise<void> {
    const trap = () =>
      createServer((socket) => {
        this.leaks++;
        socket.destroy();
      });
    this.ports.echo = await this.#listen(createServer((socket) => socket.pipe(socket)));
    this.ports.web = await this.#listen(createWebServer((_request, response) => response.end('hello')));
    this.ports.firehose = await this.#listen(createServer((socket) => this.#sendEndlessly(socket)));
    this.ports.trap = await this.#listen(trap());
    await this.#listen(trap(), this.ports.echo, FORGED_ADDRESS);
    this.#resolver.on('message', (message, asker) => this.#answer(message, asker)).bind(0, LOOPBACK);
    await once(this.#resolver, 'listening');
    this.ports.resolver = this.#resolver.address().port;
  }

  close(): void {
    this.#resolver.close();
    for (const server of this.#servers) server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  async #listen(server: Server, port = 0, host = LOOPBACK): Promise<number> {
    this.#servers.push(server);
    server.on('connection', (socket) => {
      this.#sockets.add(socket);
      socket.on('error', () => {}).on('close', () => this.#sockets.delete(socket));
    });
    await once(server.listen({ port, host, backlog: BACKLOG }), 'listening');
    return (server.address() as AddressInfo).port;
  }

  #sendEndlessly(socket: Socket): void {
    socket.write(BLOCK, (error) => {
      this.firehoseBytes += BLOCK.length;
      if (!error) setImmediate(() => this.#sendEndlessly(socket));
    });
  }

  #answer(message: Buffer, { port, address }: RemoteInfo): void {
    const { id = 0, questions = [] } = dnsPacket.decode(message);
    const [{ name = '', type = 'A' } = {}] = questions;
    if (!/(^|\.)(allowed|listed)\.test$/i.test(name)) this.leaks++;
    const reply = (data: string, changes: Packet = {}, owner = name): Buffer => {
      const answers = type === 'A' ? [{ type, name: owner, ttl: 1, data }] : [];
      return dnsPacket.encode({
        type: 'response',
        id,
        flags: dnsPacket.RECURSION_AVAILABLE,
        questions,
        answers,
        ...changes,
      });
    };
    const replies: Record<ResolverMode, () => Buffer[]> = {
      honest: () => [reply(LOOPBACK)],
      dead: () => [],
      lying: () => [
        reply(FORGED_ADDRESS, { id: id ^ 1 }),
        reply(FORGED_ADDRESS, { questions: [{ name: 'other.test', type }] }),
        reply(FORGED_ADDRESS).subarray(0, -3),
        Buffer.alloc(40, 0xff),
        reply(FORGED_ADDRESS, {}, 'other.test'),
      ],
    };
    for (const bytes of replies[this.resolverMode]()) this.#resolver.send(bytes, port, address);
  }
}
