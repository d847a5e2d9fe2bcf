import { LRUCache } from 'lru-cache';
import type { DecisionEvent } from '../../core/event.ts';
import type { Finding } from '../../core/finding.ts';
import { formatCount } from '../../core/text/format.ts';
import { perOrigin } from '../../core/vocabulary.ts';
import { registrableDomain } from '../../policy/public-suffix.ts';
import { type Detector, type RunContext, Subjects } from '../detector.ts';
import { encodedCharacters } from '../encoded-names.ts';
import { BoundedSet, EventGroup } from '../event-group.ts';
import { listSome, tried } from '../phrases.ts';

/** The more data each unique name holds, the fewer names make a tunnel: 10 long ones, 25 the size of a content hash, or 100 short. */
const SCORES = [
  { characters: 40, score: 10 },
  { characters: 24, score: 4 },
  { characters: 0, score: 1 },
];
const TUNNEL_SCORE = 100;
/** Unique names are counted exactly up to here. */
const MAX_NAMES = 1000;
const MAX_SUSPECTS_PER_ORIGIN = 128;
/** Odd names that trickle in over weeks do not add up to a tunnel. */
const FORGOTTEN_AFTER_MS = 60 * 60_000;

/** These providers generate a name for each request, bucket or edge, and only their own servers get the queries. */
const GENERATED_NAMES = new Set([
  'akamaiedge.net',
  'akamaihd.net',
  'akamaized.net',
  'amazonaws.com',
  'azureedge.net',
  'cloudflarestorage.com',
  'cloudfront.net',
  'doubleclick.net',
  'fastly.net',
  'fbcdn.net',
  'googlesyndication.com',
  'googleusercontent.com',
  'googlevideo.com',
  'gstatic.com',
  'gvt1.com',
  'in-addr.arpa',
  'ip6.arpa',
  'nflxvideo.net',
  'rackcdn.com',
]);

interface Suspect {
  group: EventGroup;
  names: BoundedSet<string>;
  /** It holds several only in the finding that the tunnels beyond the limit share. */
  parents: BoundedSet<string>;
  score: number;
}

/** Data that leaves in host names. The proxy's DNS query for a name carries it as well as the client's own. */
export class DnsTunnelDetector implements Detector {
  readonly #context: RunContext;
  readonly #suspects = perOrigin(() => new LRUCache<string, Suspect>({ max: MAX_SUSPECTS_PER_ORIGIN }));
  readonly #tunnels = new Subjects<Suspect>();

  constructor(context: RunContext) {
    this.#context = context;
  }

  see(event: DecisionEvent): boolean {
    this.#score(event);
    return false;
  }

  #score(event: DecisionEvent): void {
    const { host, origin } = event;
    const parent = encodedCharacters(host) > 0 ? registrableDomain(host) : undefined;
    if (!parent || GENERATED_NAMES.has(parent)) return;
    const characters = encodedCharacters(host.slice(0, -parent.length));
    if (characters === 0) return;

    const suspect = this.#tunnels.find(origin, parent) ?? this.#suspect(event, parent);
    const namesBefore = suspect.names.size;
    suspect.group.add(event);
    if (suspect.names.add(host).size === namesBefore || suspect.score >= TUNNEL_SCORE) return;
    suspect.score += SCORES.find((tier) => characters >= tier.characters)?.score ?? 0;
    if (suspect.score < TUNNEL_SCORE) return;
    const tunnel = this.#tunnels.of(origin, parent, () => suspect);
    if (tunnel === suspect) return;
    tunnel.group.absorb(suspect.group);
    tunnel.parents.add(parent);
    for (const name of suspect.names) tunnel.names.add(name);
    this.#suspects[origin].set(parent, tunnel);
  }

  findings(): Finding[] {
    return this.#tunnels.findings(({ group, names, parents }, subject) => {
      const [example = ''] = names;
      const parent = listSome(parents);
      const amount = `${formatCount(names.size)}${names.size === MAX_NAMES ? ' or more' : ''}`;
      const remedy =
        group.passed > 0 ? `Replace the rule that lets ${parent} through with exact names` : `Leave ${parent} refused`;
      return group.finding('dns-tunnel', subject, {
        severity: 'high',
        summary: tried(
          group,
          `look up ${amount} long or random names under ${parent}`,
          'that is how a DNS tunnel carries data',
        ),
        advice: `${remedy}, and find out what the names hold.`,
        signs: [`the first was ${example}`],
        hosts: [...parents],
      });
    });
  }

  #suspect({ origin, time }: DecisionEvent, parent: string): Suspect {
    const known = this.#suspects[origin].get(parent);
    if (known && time - known.group.lastAt <= FORGOTTEN_AFTER_MS) return known;
    const suspect: Suspect = {
      group: new EventGroup(origin, this.#context),
      names: new BoundedSet(MAX_NAMES),
      parents: new BoundedSet(),
      score: 0,
    };
    suspect.parents.add(parent);
    this.#suspects[origin].set(parent, suspect);
    return suspect;
  }
}
