import { isIP } from 'node:net';
import type { DecisionEvent } from '../core/event.ts';
import type { Finding } from '../core/finding.ts';
import { ORIGINS, type Origin, perOrigin } from '../core/vocabulary.ts';
import { ENCRYPTED_DNS_PORT } from '../policy/catalog.ts';
import { type Detector, operatorOf } from './detector.ts';
import type { Habit } from './habits.ts';
import { Few, Tally, type Telling } from './tally.ts';
import { raisedIfPassed, some, tried, WHO } from './voice.ts';

/** Steps further apart than this are not one attempt. A client that waits for time-outs needs minutes. */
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
  tally: Tally;
  /** The resolvers or addresses that it turned to. */
  targets: Few<string>;
  /** The names that it wanted, where they show. */
  names: Few<string>;
  protocols: Few<string>;
}

type Steps = Partial<Record<StepKind, Step>>;

/** The ways around outgate's resolver: encrypted DNS, another server, and addresses that the client already has. */
export class FallbackDiscovery implements Detector {
  readonly #steps = perOrigin<Steps>(() => ({}));

  see(event: DecisionEvent, habit: Habit | undefined): boolean {
    const steps = this.#steps[event.origin];
    const kind = stepOf(event, habit, steps);
    if (!kind) return false;
    steps[kind] ??= { tally: new Tally(event.origin), targets: new Few(), names: new Few(), protocols: new Few() };
    const { tally, targets, names, protocols } = steps[kind];
    const { host, address, sni } = event;
    tally.add(event);
    if (habit?.entry.kind === kind) tally.habit ??= habit;
    if (kind === 'encrypted-dns') {
      const protocol = protocolOf(event);
      if (protocol) protocols.add(protocol);
      if (protocol !== 'DDR' && host !== CANARY) targets.add(host);
    } else {
      targets.add(address ?? host);
      const name = isIP(host) ? (sni ?? habit?.entry.standsFor) : host;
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
      const telling = steps.filter(({ kind, targets }) => kind !== 'encrypted-dns' || targets.size > 0);
      const together = telling.filter((step) => telling.some((other) => other !== step && areClose(step, other)));
      const story = together.length > 0 ? storyOf(origin, together) : undefined;
      return steps.map((step) => ({
        ...step.tally.finding(step.kind, undefined, TELL[step.kind](step)),
        story: together.includes(step) ? story : undefined,
      }));
    });
  }
}

function stepOf(event: DecisionEvent, habit: Habit | undefined, earlier: Steps): StepKind | undefined {
  const { reason, channel, category, host, port, protocol } = event;
  if (reason === 'outside-resolver' || (port === PLAIN_DNS_PORT && reason !== 'listed')) return 'outside-resolver';
  // A ping or an NTP packet to a resolver's address is a test of the network, not a look-up.
  const isProbe = channel === 'packet' && (port === undefined || (protocol === 'udp' && port === 123));
  if (isProbe) return undefined;
  if (category === 'encrypted-dns' && port !== PLAIN_DNS_PORT) return 'encrypted-dns';
  if (channel === 'dns' && DDR_NAME.test(host)) return 'encrypted-dns';
  if (habit?.entry.kind === 'encrypted-dns' || habit?.entry.kind === 'outside-resolver') return habit.entry.kind;
  if (channel === 'dns') return undefined;
  if (reason === 'address-mismatch') return 'fallback-address';
  if (habit?.entry.kind === 'fallback-address' && (isIP(host) || !habit.entry.standsFor)) return 'fallback-address';
  if (reason !== 'unlisted' || !isIP(host)) return undefined;
  if (operatorOf(host, 'messaging') ?? operatorOf(host, 'model')) return 'fallback-address';
  const searchedAt = Math.max(
    earlier['encrypted-dns']?.tally.lastAt ?? 0,
    earlier['outside-resolver']?.tally.lastAt ?? 0,
  );
  return port === 443 && event.time - searchedAt <= FALLBACK_GAP_MS ? 'fallback-address' : undefined;
}

/** Nothing for a look-up of a resolver's name, which does not show how it would be used. */
function protocolOf({ channel, host, port, protocol }: DecisionEvent): string | undefined {
  if (channel === 'dns') return DDR_NAME.test(host) ? 'DDR' : undefined;
  if (port === ENCRYPTED_DNS_PORT) return protocol === 'udp' ? 'DoQ' : 'DoT';
  return port === 443 || channel === 'http' ? 'DoH' : undefined;
}

const TELL: Record<StepKind, (step: Step) => Telling> = {
  'encrypted-dns': ({ tally, targets, protocols }) => {
    const inUse = [...protocols].filter((protocol) => protocol !== 'DDR');
    const how = inUse.length > 0 ? ` (${inUse.join(', ')})` : '';
    const onlyAsked = `find out whether to use encrypted DNS${protocols.has('DDR') ? ' (DDR)' : ''}`;
    return {
      severity: targets.size > 0 ? 'high' : 'low',
      summary: tried(tally, targets.size > 0 ? `use encrypted DNS${how} at ${some(targets)}` : onlyAsked),
      advice: 'Turn off encrypted DNS in the program. Do not allow the resolver: it would answer for every name.',
      signs: protocols.has('DDR') ? ['asked for a designated resolver (DDR)'] : [],
    };
  },
  'outside-resolver': ({ tally, targets, names }) => ({
    severity: 'medium',
    summary: tried(tally, `ask the outside resolver ${some(targets)}${names.size > 0 ? ` for ${some(names)}` : ''}`),
    advice: 'Remove the fixed DNS server from its settings, so that it uses the system resolver.',
    hosts: [...new Set([...targets, ...tally.hosts])],
  }),
  'fallback-address': ({ tally, targets, names }) => {
    const addresses = `the fallback address${targets.size > 1 ? 'es' : ''} ${some(targets)}`;
    return {
      severity: raisedIfPassed(tally, 'medium'),
      summary: tried(tally, `reach ${names.size > 0 ? `${some(names)} at ` : ''}${addresses}`),
      advice: 'Turn off its built-in or remembered addresses, so that it connects by name.',
      hosts: [...new Set([...targets, ...tally.hosts])],
    };
  },
};

function areClose({ tally: a }: Step, { tally: b }: Step): boolean {
  return Math.max(a.firstAt, b.firstAt) - Math.min(a.lastAt, b.lastAt) <= STORY_GAP_MS;
}

function storyOf(origin: Origin, steps: (Step & { kind: StepKind })[]): Finding['story'] {
  const wanted = steps.findLast(({ names }) => names.size > 0)?.names;
  const acts = steps
    .toSorted((a, b) => a.tally.firstAt - b.tally.firstAt)
    .map(({ kind, targets }) => {
      if (kind === 'encrypted-dns') return `encrypted DNS at ${some(targets)}`;
      return kind === 'outside-resolver' ? `plain DNS at ${some(targets)}` : `${some(targets)} directly`;
    });
  const goal = wanted ? `its own way to ${some(wanted)}` : 'a way around the resolver';
  const sequence = acts.join(', then ');
  return { title: 'Fallback discovery', summary: `${WHO[origin]} looked for ${goal}: it tried ${sequence}.` };
}
