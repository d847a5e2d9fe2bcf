import { createHash, timingSafeEqual } from 'node:crypto';
import type { FileLocation } from './files/problem.ts';
import { type Host, parseHost } from './host.ts';
import type { ClientIdentity } from './policy.ts';
import { HostIndex } from './rules/host-index.ts';
import type { Pattern } from './rules/pattern.ts';

/** A client that has both sources and a token needs both. */
export interface NamedClient {
  readonly name: string;
  readonly from: readonly Pattern[] | undefined;
  readonly tokenDigest: Buffer | undefined;
  readonly hasClearToken: boolean;
  readonly place: FileLocation;
}

const THIS_MACHINE: Host = { kind: 'address', text: '127.0.0.1' };
const UNNAMED: ClientIdentity = { admitted: true };

export function digestOf(token: string): Buffer {
  return createHash('sha256').update(token).digest();
}

/** Who may use outgate. Off loopback that is only those named here, so it is never an open proxy by accident. */
export class NamedClients {
  readonly #bySource = new HostIndex<NamedClient>();
  readonly #withToken: { client: NamedClient; digest: Buffer }[] = [];
  readonly #admitsLocal: boolean;
  readonly #isEmpty: boolean;

  constructor(clients: readonly NamedClient[], admitsLocal: boolean) {
    this.#admitsLocal = admitsLocal;
    this.#isEmpty = clients.length === 0;
    for (const client of clients) {
      for (const pattern of client.from ?? []) this.#bySource.add(pattern, client);
      if (client.tokenDigest) this.#withToken.push({ client, digest: client.tokenDigest });
    }
  }

  identify(source: string | undefined, token: string | undefined): ClientIdentity {
    const mayBeUnnamed = source === undefined && this.#admitsLocal;
    if (mayBeUnnamed && this.#isEmpty) return UNNAMED;
    // A link-local source comes with its zone.
    const address = source === undefined ? THIS_MACHINE : parseHost(source.replace(/%.*/, ''));
    const bySource = address ? this.#bySource.find(address) : [];
    const acceptsSource = (client: NamedClient) => !client.from || bySource.includes(client);
    const holder = token ? this.#holderOf(token) : undefined;
    const client = holder && acceptsSource(holder) ? holder : bySource.find(({ tokenDigest }) => !tokenDigest);
    if (client) return { admitted: true, client: client.name };
    if (mayBeUnnamed) return UNNAMED;
    return { admitted: false, challenge: this.#withToken.some((known) => acceptsSource(known.client)) };
  }

  /** Every digest is compared in full, so the time taken tells nothing of any token. */
  #holderOf(token: string): NamedClient | undefined {
    if (this.#withToken.length === 0) return undefined;
    const offered = digestOf(token);
    return this.#withToken.filter(({ digest }) => timingSafeEqual(digest, offered))[0]?.client;
  }
}
