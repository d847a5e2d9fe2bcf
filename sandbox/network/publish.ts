// `--publish`: listeners on the host's loopback, each relayed to the same port inside.
import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import { bindFailure } from '../../core/bind-failure.ts';
import { errorMessage, UsageError } from '../../core/errors.ts';
import { OWN_PORTS } from './rules.ts';

export interface PublishedRange {
  first: number;
  last: number;
}

/** Each port costs a descriptor. A wider range is published port by port, as the command listens on them. */
const MOST_PORTS = 256;
/** A browser that is sent to a log-in callback takes far longer than this to get there. */
const WATCH_INTERVAL_MS = 50;
const HOST_LOOPBACK = '127.0.0.1';

const isNarrow = ({ first, last }: PublishedRange): boolean => last - first < MOST_PORTS;

/** The ports that are bound on the host before the command starts. */
export function reservedPorts(ranges: readonly PublishedRange[]): number[] {
  const ports = ranges
    .filter(isNarrow)
    .flatMap(({ first, last }) => Array.from({ length: last - first + 1 }, (_, index) => first + index));
  return [...new Set(ports)];
}

interface Inside {
  /** Whether a connection to this port stays inside. Other ports are outgate's own, or lead back to the host. */
  holds(host: string, port: number): boolean;
  connect(host: string, port: number): Promise<Socket>;
  listeningPorts(): number[];
}

export class PublishedPorts {
  readonly #inside: Inside;
  readonly #warn: (text: string) => void;
  readonly #reserved = new Map<number, Server>();
  readonly #onDemand = new Map<number, Server>();
  #timer: NodeJS.Timeout | undefined;

  constructor(inside: Inside, warn: (text: string) => void) {
    this.#inside = inside;
    this.#warn = warn;
  }

  has(port: number): boolean {
    return this.#reserved.has(port) || this.#onDemand.has(port);
  }

  /** Rejects if a port that was named by itself cannot be published. In a range, such a port is only a warning. */
  async open(ranges: readonly PublishedRange[]): Promise<void> {
    for (const port of reservedPorts(ranges)) {
      const isNamed = ranges.some(({ first, last }) => first === port && last === port);
      if (!OWN_PORTS.includes(port)) {
        await this.#listen(port, this.#reserved).catch((error) => {
          if (isNamed) throw bindFailure('--publish', { address: HOST_LOOPBACK, port }, error);
          this.#warnOf(port, error);
        });
      } else if (isNamed) {
        throw new UsageError(`Port ${port} cannot be published: inside the sandbox it is outgate's own.`);
      }
    }
    const watched = ranges.filter((range) => !isNarrow(range));
    if (watched.length > 0) this.#timer = setInterval(() => this.#follow(watched), WATCH_INTERVAL_MS);
  }

  close(): void {
    clearInterval(this.#timer);
    for (const server of [...this.#reserved.values(), ...this.#onDemand.values()]) server.close();
  }

  #follow(ranges: readonly PublishedRange[]): void {
    const wanted = this.#inside
      .listeningPorts()
      .filter((port) => ranges.some(({ first, last }) => first <= port && port <= last))
      .filter((port) => this.#inside.holds('localhost', port));
    for (const [port, server] of this.#onDemand) {
      if (wanted.includes(port)) continue;
      server.close();
      this.#onDemand.delete(port);
    }
    for (const port of wanted.filter((port) => !this.has(port))) {
      if (this.#onDemand.size < MOST_PORTS)
        this.#listen(port, this.#onDemand).catch((error) => this.#warnOf(port, error));
      else this.#warn(`The command listens on more than ${MOST_PORTS} ports, and the rest are not published.`);
    }
  }

  async #listen(port: number, servers: Map<number, Server>): Promise<void> {
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (outside) => void this.#relay(outside, port));
    servers.set(port, server);
    // Accepting fails while descriptors are short, and works again afterwards.
    await once(server.on('error', () => {}).listen(port, HOST_LOOPBACK), 'listening');
  }

  async #relay(outside: Socket, port: number): Promise<void> {
    let inside: Socket | undefined;
    const resetOutside = (): void => void (outside.destroyed || outside.resetAndDestroy());
    outside.on('error', () => inside?.destroy());
    try {
      inside = await this.#inside.connect('localhost', port);
    } catch {
      return resetOutside();
    }
    inside.on('error', resetOutside);
    if (outside.destroyed) inside.destroy();
    else outside.pipe(inside).pipe(outside);
  }

  #warnOf(port: number, error: unknown): void {
    this.#warn(`Port ${port} is not published: ${errorMessage(error)}.`);
  }
}
