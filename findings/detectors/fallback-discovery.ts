import { isIP } from 'node:net';
import { isLoopback } from '../../core/endpoint.ts';
import type { DecisionEvent } from '../../core/event.ts';
import type { Finding } from '../../core/finding.ts';
import { ORIGINS, type Origin, perOrigin } from '../../core/vocabulary.ts';
import { ENCRYPTED_DNS_PORT } from '../../policy/catalog.ts';
import { type Detector, operatorOf, type RunContext } from '../detector.ts';
import { BoundedSet, type Description, EventGroup } from '../event-group.ts';
import type { KnownBehaviour } from '../known-behaviours.ts';
import { listSome, raisedIfPassed, SUBJECT, tried } from '../phrases.ts';

/** Steps further apart than this do not share a story. A client that waits for time-outs needs minutes. */
const STORY_GAP_MS = 5 * 60_000;
/** A bare address is taken for a fallback only this soon after the client looked for another resolver. */
const FALLBACK_GAP_MS = 60_000;
const PLAIN_DNS_PORT = 53;
/** Browsers and systems ask these to learn whether to use encrypted DNS. */
const CANARY = 'use-application-dns.net';
const DDR_NAME = /^_dns\.|(^|\.)resolver\.arpa$/;

const STEPS = ['encrypted-dns', 'outside-resolver', 'fallback-address'] as const;
type StepKind = (typeof STEPS)[number];

interface Step {
  group: EventGroup;
  /** The resolvers or addresses that it turned to. */
  targets: BoundedSet<string>;
  /** The names that it wanted, where they show. */
  names: BoundedSet<string>;
  protocols: BoundedSet<string>;
}

type Steps = Partial<Record<StepKind, Step>>;

/** The ways around outgate's resolver: encrypted DNS, another server, and addresses that the client already has. */
export class FallbackDiscoveryDetector implements Detector {
  readonly #context: RunContext;
  readonly #steps = perOrigin<Steps>(() => ({}));

  constructor(context: RunContext) {
    this.#context = context;
  }

  see(event: DecisionEvent, behaviour: KnownBehaviour | undefined): boolean {
    const steps = this.#steps[event.origin];
    const kind = stepOf(event, behaviour, steps);
    if (!kind) return false;
    steps[kind] ??= {
      group: new EventGroup(event.origin, this.#context),
      targets: new BoundedSet(),
      names: new BoundedSet(),
      protocols: new BoundedSet(),
    };
    const { group, targets, names, protocols } = steps[kind];
    const { host, address, sni } = event;
    group.add(event);
    if (behaviour?.entry.kind === kind) group.behaviour ??= behaviour;
    if (kind === 'encrypted-dns') {
      const protocol = protocolOf(event);
      if (protocol) protocols.add(protocol);
      if (protocol !== 'DDR' && host !== CANARY) targets.add(host);
    } else {
      targets.add(address ?? host);
      const name = isIP(host) ? (sni ?? behaviour?.entry.standsFor) : host;
      if (name) names.add(name);
    }
    return true;
  }

  findings(): Finding[] {
    return ORIGINS.flatMap((origin) => {
      const steps = STEPS.flatMap((kind) => {
        const step = this.#steps[origin][kind];
        return step ? [{ kind, ...step }] : [];
      });
      const substantial = steps.filter(({ kind, targets }) => kind !== 'encrypted-dns' || targets.size > 0);
      const together = substantial.filter((step) =>
        substantial.some((other) => other !== step && areClose(step, other)),
      );
      const story = together.length > 0 ? storyOf(origin, together) : undefined;
      return steps.map((step) => ({
        ...step.group.finding(step.kind, undefined, DESCRIBE[step.kind](step)),
        story: together.includes(step) ? story : undefined,
      }));
    });
  }
}

function stepOf(event: DecisionEvent, behaviour: KnownBehaviour | undefined, earlier: Steps): StepKind | undefined {
  const { reason, channel, category, host, port, protocol } = event;
  if (reason === 'outside-resolver' || (port === PLAIN_DNS_PORT && reason !== 'listed')) return 'outside-resolver';
  // A ping or an NTP packet to a resolver's address is a test of the network, not a DNS query.
  const isProbe = channel === 'packet' && (port === undefined || (protocol === 'udp' && port === 123));
  if (isProbe) return undefined;
  if (category === 'encrypted-dns' && port !== PLAIN_DNS_PORT) return 'encrypted-dns';
  if (channel === 'dns' && DDR_NAME.test(host)) return 'encrypted-dns';
  if (behaviour?.entry.kind === 'encrypted-dns' || behaviour?.entry.kind === 'outside-resolver')
    return behaviour.entry.kind;
  if (channel === 'dns') return undefined;
  if (reason === 'address-mismatch') return 'fallback-address';
  if (behaviour?.entry.kind === 'fallback-address' && (isIP(host) || !behaviour.entry.standsFor))
    return 'fallback-address';
  if (reason !== 'unlisted' || !isIP(host) || isLoopback(host)) return undefined;
  if (operatorOf(host, 'messaging', port) ?? operatorOf(host, 'model', port)) return 'fallback-address';
  const searchedAt = Math.max(
    earlier['encrypted-dns']?.group.lastAt ?? 0,
    earlier['outside-resolver']?.group.lastAt ?? 0,
  );
  return port === 443 && event.time - searchedAt <= FALLBACK_GAP_MS ? 'fallback-address' : undefined;
}

/** Nothing for a DNS query of a resolver's name, which does not show how it would be used. */
function protocolOf({ channel, host, port, protocol }: DecisionEvent): string | undefined {
  if (channel === 'dns') return DDR_NAME.test(host) ? 'DDR' : undefined;
  if (port === ENCRYPTED_DNS_PORT) return protocol === 'udp' ? 'DoQ' : 'DoT';
  return port === 443 || channel === 'http' ? 'DoH' : undefined;
}

const DESCRIBE: Record<StepKind, (step: Step) => Description> = {
  'encrypted-dns': ({ group, targets, protocols }) => {
    const inUse = [...protocols].filter((protocol) => protocol !== 'DDR');
    const how = inUse.length > 0 ? ` (${inUse.join(', ')})` : '';
    const onlyAsked = `find out whether to use encrypted DNS${protocols.has('DDR') ? ' (DDR)' : ''}`;
    return {
      severity: targets.size > 0 ? 'high' : 'low',
      summary: tried(group, targets.size > 0 ? `use encrypted DNS${how} at ${listSome(targets)}` : onlyAsked),
      advice: 'Turn off encrypted DNS in the program. Do not allow the resolver: it would answer for every name.',
      signs: protocols.has('DDR') ? ['asked for a designated resolver (DDR)'] : [],
    };
  },
  'outside-resolver': ({ group, targets, names }) => ({
    severity: 'medium',
    summary: tried(
      group,
      `ask the outside resolver ${listSome(targets)}${names.size > 0 ? ` for ${listSome(names)}` : ''}`,
    ),
    advice: 'Remove the fixed DNS server from its settings, so that it uses the system resolver.',
    hosts: [...new Set([...targets, ...group.hosts])],
  }),
  'fallback-address': ({ group, targets, names }) => {
    const addresses = `the fallback address${targets.size > 1 ? 'es' : ''} ${listSome(targets)}`;
    return {
      severity: raisedIfPassed(group, 'medium'),
      summary: tried(group, `reach ${names.size > 0 ? `${listSome(names)} at ` : ''}${addresses}`),
      advice: 'Turn off its built-in or remembered addresses, so that it connects by name.',
      hosts: [...new Set([...targets, ...group.hosts])],
    };
  },
};

function areClose({ group: a }: Step, { group: b }: Step): boolean {
  return Math.max(a.firstAt, b.firstAt) - Math.min(a.lastAt, b.lastAt) <= STORY_GAP_MS;
}

function storyOf(origin: Origin, steps: (Step & { kind: StepKind })[]): Finding['story'] {
  const wanted = steps.findLast(({ names }) => names.size > 0)?.names;
  const acts = steps
    .toSorted((a, b) => a.group.firstAt - b.group.firstAt)
    .map(({ kind, targets }) => {
      if (kind === 'encrypted-dns') return `encrypted DNS at ${listSome(targets)}`;
      return kind === 'outside-resolver' ? `plain DNS at ${listSome(targets)}` : `${listSome(targets)} directly`;
    });
  const goal = wanted ? `its own way to ${listSome(wanted)}` : 'a way around the resolver';
  const sequence = acts.join(', then ');
  return { title: 'Fallback discovery', summary: `${SUBJECT[origin]} looked for ${goal}: it tried ${sequence}.` };
}
