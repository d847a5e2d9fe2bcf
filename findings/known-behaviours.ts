import { listsHost, listsPath, type Profile, type Unasked } from '../attribution/profiles/profile.ts';
import type { DecisionEvent } from '../core/event.ts';
import type { FindingKind } from '../core/finding.ts';
import { formatList } from '../core/text/format.ts';
import { programsBehind } from './command-line.ts';

/** Something that a runtime's profile says it does unasked, put into words. */
export interface KnownBehaviour {
  readonly entry: Unasked;
  /** Tells it from the runtime's other behaviours in a finding's key. */
  readonly subject: string;
  /** "Hermes checks for updates". */
  readonly description: string;
  readonly fix: string | undefined;
  /** Its off switches that are not set yet. */
  readonly offSwitches: string[] | undefined;
}

/** What the profiles of the running runtimes say. */
export class KnownBehaviours {
  #behaviours: KnownBehaviour[] = [];
  readonly #byProfile = new Map<string, KnownBehaviour[]>();
  readonly #neededHosts = new Set<string>();

  /** A later call for the same profile replaces what an earlier one said of its switches. */
  learn({ name, title, unasked, needs }: Profile, switchesSet: readonly string[]): void {
    for (const { host } of needs) this.#neededHosts.add(host);
    const behaviours = unasked.map((entry) => {
      const unset = entry.off.filter((setting) => !switchesSet.includes(setting));
      return {
        entry,
        subject: entry.what.toLowerCase().replace(/\W+/g, '-'),
        description: `${title} ${entry.what}`,
        fix: [adviseSwitches(entry.off, unset), entry.note].filter(Boolean).join(' ') || undefined,
        offSwitches: unset.length > 0 ? unset : undefined,
      };
    });
    this.#behaviours = [...this.#byProfile.set(name, behaviours).values()].flat();
  }

  isNeeded(host: string): boolean {
    return this.#neededHosts.has(host);
  }

  /** An off switch is only ever offered for the runtime's own traffic, and only where the program and path fit. */
  behind(event: DecisionEvent): KnownBehaviour | undefined {
    if (event.origin !== 'runtime' || this.#behaviours.length === 0) return undefined;
    const fitting = this.#behaviours.filter(
      ({ entry }) => (listsHost(entry, event.host) && listsPath(entry, event.path)) || isFallbackFor(entry, event),
    );
    if (fitting.length === 0) return undefined;
    const inProcess = fitting.find(({ entry }) => entry.programs.length === 0);
    if (!event.process) return inProcess ?? fitting[0];
    const programs = programsBehind(event.process);
    return fitting.find(({ entry }) => entry.programs.some((name) => programs.includes(name))) ?? inProcess;
  }

  /** For a host that no profile can list, such as a private mirror or the provider of a second model. */
  ofKind(kind: FindingKind, program?: string): KnownBehaviour | undefined {
    return this.#behaviours.find(({ entry }) => entry.kind === kind && (!program || entry.programs.includes(program)));
  }
}

function adviseSwitches(all: readonly string[], unset: readonly string[]): string | undefined {
  const quoted = (settings: readonly string[]) => formatList(settings.map((setting) => `\`${setting}\``));
  if (unset.length > 0) return `Turn it off with ${quoted(unset)}.`;
  if (all.length === 0) return undefined;
  return 'Its off switch is already set and did not stop it, so have the policy refuse it.';
}

/** Matches by name as well as by address, since the addresses that a runtime discovers are in no profile. */
function isFallbackFor({ standsFor, hosts }: Unasked, { host, address = '', reason, sni }: DecisionEvent): boolean {
  if (standsFor === undefined) return false;
  if (host === standsFor) return reason === 'address-mismatch';
  return hosts.includes(address) || (sni === standsFor && host === address);
}
