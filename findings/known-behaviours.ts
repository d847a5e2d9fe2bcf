import { listsHost, type Profile, type Unasked } from '../attribution/profile.ts';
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
  readonly offSwitches: string[] | undefined;
}

/** The behaviours of the runtimes that are known to be running. */
export class KnownBehaviours {
  readonly #profiles = new Set<string>();
  readonly #behaviours: KnownBehaviour[] = [];

  learn({ name, title, unasked }: Profile): void {
    if (this.#profiles.has(name)) return;
    this.#profiles.add(name);
    for (const entry of unasked) {
      const { what, off, note } = entry;
      const turnOff = off.length > 0 && `Turn it off with ${formatList(off.map((setting) => `\`${setting}\``))}.`;
      this.#behaviours.push({
        entry,
        subject: what.toLowerCase().replace(/\W+/g, '-'),
        description: `${title} ${what}`,
        fix: [turnOff, note].filter(Boolean).join(' ') || undefined,
        offSwitches: off.length > 0 ? off : undefined,
      });
    }
  }

  /** An off switch is only ever offered for the runtime's own traffic, and only where the program fits. */
  behind(event: DecisionEvent): KnownBehaviour | undefined {
    if (event.origin !== 'runtime' || this.#behaviours.length === 0) return undefined;
    const behaviours = this.#behaviours.filter(
      ({ entry }) => listsHost(entry, event.host) || isFallbackFor(entry, event),
    );
    if (behaviours.length === 0) return undefined;
    const inProcess = behaviours.find(({ entry }) => entry.programs.length === 0);
    if (!event.process) return inProcess ?? behaviours[0];
    const programs = programsBehind(event.process);
    return behaviours.find(({ entry }) => entry.programs.some((name) => programs.includes(name))) ?? inProcess;
  }

  /** For a host that no profile can list, such as a private mirror or the provider of a second model. */
  ofKind(kind: FindingKind, program?: string): KnownBehaviour | undefined {
    return this.#behaviours.find(({ entry }) => entry.kind === kind && (!program || entry.programs.includes(program)));
  }
}

/** By the name as well as by the address, since addresses that a runtime discovers are in no profile. */
function isFallbackFor({ standsFor, hosts }: Unasked, { host, address = '', reason, sni }: DecisionEvent): boolean {
  if (standsFor === undefined) return false;
  if (host === standsFor) return reason === 'address-mismatch';
  return hosts.includes(address) || (sni === standsFor && host === address);
}
