import { isIPv6 } from 'node:net';
import { LRUCache } from 'lru-cache';
import type { Endpoint } from '../core/endpoint.ts';
import type { Host } from '../policy/host.ts';
import { AddressBook } from './address-book.ts';
import type { AddressSource, Resolution } from './address-source.ts';
import { type Answer, buildAnswer } from './answer.ts';
import { bothFamilies, type Pair, resolutionOf } from './both-families.ts';
import { Failover } from './failover.ts';
import { HostsFile, SYSTEM_HOSTS_FILE } from './hosts-file.ts';
import { type NameServerOptions, NameServers } from './name-servers.ts';
import { SystemFile } from './system-file.ts';
import { TYPE } from './wire.ts';

/** Some 12,000 ordinary answers. */
const MAX_CACHE_BYTES = 12 * 2 ** 20;
/** What the objects around an answer's bytes take, roughly. */
const ANSWER_OVERHEAD_BYTES = 800;
const RECORD_OVERHEAD_BYTES = 150;
/** Each query in flight holds a socket or more. */
export const MAX_QUERIES_IN_FLIGHT = 1024;
/** So that clients see an edit of the hosts file within seconds. */
const LOCAL_TTL_MS = 5000;
/** How long one family's addresses serve alone before the other, which failed, is asked for again. */
const ONE_FAMILY_MS = 30_000;

/**
 * Answered as empty, without asking. HTTPS and SVCB records carry ECH keys, which would hide the name in a
 * ClientHello, and hints to other addresses and to QUIC. ANY could include them.
 */
const WITHHELD_TYPES = new Set<number>([TYPE.HTTPS, TYPE.SVCB, TYPE.ANY]);

interface ResolverOptions extends NameServerOptions {
  /** In place of the system's. */
  hostsFile?: string;
  /** A monotonic clock in milliseconds. */
  now?: () => number;
}

/** Looks up names that the policy has let through, with one cache for the proxy and the stub. */
export class Resolver implements AddressSource {
  readonly now: () => number;
  readonly #hosts: SystemFile<HostsFile>;
  readonly #servers: NameServers;
  readonly #failover = new Failover();
  readonly #book = new AddressBook();
  readonly #inFlight = new Map<string, Promise<Answer | undefined>>();
  readonly #answers = new LRUCache<string, Answer>({
    maxSize: MAX_CACHE_BYTES,
    sizeCalculation: ({ section, recordEnds }) =>
      ANSWER_OVERHEAD_BYTES + section.length + recordEnds.length * RECORD_OVERHEAD_BYTES,
  });
  /** Keyed by a cached answer, so that an entry is freed with its answer. */
  readonly #resolutions = new WeakMap<Answer, { pair: Pair; resolution: Resolution; retryAt: number }>();

  constructor(options: ResolverOptions = {}) {
    this.now = options.now ?? (() => performance.now());
    this.#hosts = new SystemFile(options.hostsFile ?? SYSTEM_HOSTS_FILE, (text) => {
      // A name that has just been added must not wait for its upstream answer to expire.
      this.#answers.clear();
      return new HostsFile(text);
    });
    this.#servers = new NameServers(options);
  }

  /** The servers that would be asked now. With none, only the hosts file is left. */
  get upstreams(): readonly Endpoint[] {
    return this.#servers.current(this.now());
  }

  get searchList(): readonly string[] {
    return this.#servers.searchList(this.now());
  }

  /** Names a listener of our own stub, which is then never asked, even if resolv.conf lists it. */
  avoid(listener: Endpoint): void {
    this.#servers.avoid(listener);
  }

  /** The answer, if it takes no upstream query. */
  known(name: string, type: number): Answer | undefined {
    const now = this.now();
    const hosts = this.#hosts.read(now);
    const key = keyOf(name, type);
    const cached = this.#answers.get(key);
    if (cached && cached.expiresAt > now) return cached;
    const local = localAnswer(hosts, name, type, now);
    if (local) this.#answers.set(key, local);
    return local;
  }

  /** Nothing where no upstream server answered. Never rejects. */
  async answer(name: string, type: number): Promise<Answer | undefined> {
    const key = keyOf(name, type);
    const ready = this.known(name, type) ?? this.#inFlight.get(key);
    if (ready || this.#inFlight.size >= MAX_QUERIES_IN_FLIGHT) return ready;
    const asking = this.#askUpstream(name, type).catch(() => undefined);
    this.#inFlight.set(key, asking);
    const answer = await asking;
    this.#inFlight.delete(key);
    if (answer) this.#answers.set(key, answer);
    return answer;
  }

  addressesOf(name: string): Resolution | Promise<Resolution> {
    const pair: Pair = [this.known(name, TYPE.A), this.known(name, TYPE.AAAA)];
    const anchor = pair[0] ?? pair[1];
    const last = anchor && this.#resolutions.get(anchor);
    if (last && stillHolds(last.pair[0], pair[0]) && stillHolds(last.pair[1], pair[1]) && this.now() < last.retryAt) {
      return last.resolution;
    }
    if (pair[0] && pair[1]) return this.#resolve(pair);
    return bothFamilies(this.answer(name, TYPE.A), this.answer(name, TYPE.AAAA)).then((got) => this.#resolve(got));
  }

  /** Notes that a client was given this answer. */
  gave(name: string, answer: Answer): void {
    for (const address of answer.addresses) this.#book.note(name, address.text);
  }

  namesAt(address: string): readonly string[] {
    const given = this.#book.namesAt(address);
    const listed = this.#hosts.read(this.now()).namesAt(address);
    return listed ? [...new Set([...given, ...listed])] : given;
  }

  lastAddressesOf(name: string): readonly Host[] {
    return [TYPE.A, TYPE.AAAA].flatMap((type) => this.#answers.peek(keyOf(name, type))?.addresses ?? []);
  }

  /** Gives up the queries in flight. */
  close(): void {
    this.#failover.close();
  }

  #resolve(pair: Pair): Resolution {
    const resolution = resolutionOf(pair);
    const anchor = pair[0] ?? pair[1];
    if (anchor && resolution.failure !== 'resolver-failed') {
      const retryAt = pair[0] && pair[1] ? Number.POSITIVE_INFINITY : this.now() + ONE_FAMILY_MS;
      this.#resolutions.set(anchor, { pair, resolution, retryAt });
    }
    return resolution;
  }

  async #askUpstream(name: string, type: number): Promise<Answer | undefined> {
    const reply = await this.#failover.ask(this.upstreams, name, type);
    if (!reply) return undefined;
    // Some servers say NXDOMAIN to AAAA for a name that has only A (RFC 4074), and musl would fail the whole resolution.
    const exists = reply.exists || (type === TYPE.AAAA && (await this.answer(name, TYPE.A))?.exists === true);
    return buildAnswer({ name, type, exists, records: reply.records, expiresAt: this.now() + reply.ttlSeconds * 1000 });
  }
}

/** An empty answer expires in seconds. It still holds while the other family's addresses last, so that no dial waits. */
function stillHolds(earlier: Answer | undefined, current: Answer | undefined): boolean {
  return earlier === current || (current === undefined && earlier?.addresses.length === 0);
}

function keyOf(name: string, type: number): string {
  return type === TYPE.A ? name : `${name} ${type}`;
}

function localAnswer(hosts: HostsFile, name: string, type: number, now: number): Answer | undefined {
  const addresses = hosts.addressesOf(name) ?? (WITHHELD_TYPES.has(type) ? [] : undefined);
  if (!addresses) return undefined;
  const records = addresses
    .map((data) => ({ name, data, type: isIPv6(data) ? ('AAAA' as const) : ('A' as const) }))
    .filter((record) => TYPE[record.type] === type);
  return buildAnswer({ name, type, exists: true, records, expiresAt: now + LOCAL_TTL_MS });
}
