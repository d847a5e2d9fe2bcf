import type { DecisionEvent } from '../../core/event.ts';
import type { Finding } from '../../core/finding.ts';
import { type Detector, operatorOf, type RunContext, Subjects } from '../detector.ts';
import { EventGroup } from '../event-group.ts';
import type { KnownBehaviour } from '../known-behaviours.ts';
import { type ModelHost, mayBeModelCall } from '../model-hosts.ts';
import { listSome, raisedIfPassed, tried } from '../phrases.ts';

const providerOf = (host: string): string => operatorOf(host, 'model') ?? host;

/** The runtime's calls to another model provider than its main one. */
export class SecondModelDetector implements Detector {
  readonly #context: RunContext;
  readonly #calls = new Subjects<EventGroup>();

  constructor(context: RunContext) {
    this.#context = context;
  }

  see(event: DecisionEvent, behaviour: KnownBehaviour | undefined): boolean {
    if (!mayBeModelCall(event) || (behaviour && explains(behaviour, event))) return false;
    this.#calls.of(event.origin, event.host, () => new EventGroup(event.origin, this.#context)).add(event);
    // A host that turns out to serve no model is an unasked contact.
    return behaviour !== undefined;
  }

  findings(): Finding[] {
    const { models } = this.#context;
    const { main } = models;
    if (!main) return [];
    const isSecond = (host: string) => models.servesModel(host) && providerOf(host) !== providerOf(main.host);
    return this.#calls.findings((calls, host) =>
      [...calls.hosts].some(isSecond) ? this.#describe(calls, host, main) : undefined,
    );
  }

  #describe(calls: EventGroup, host: string, main: ModelHost): Finding {
    if (calls.origin === 'runtime') calls.behaviour = this.#context.behaviours.ofKind('second-model');
    const provider = providerOf(host);
    const named = provider === host ? listSome(calls.hosts) : `${provider} (${listSome(calls.hosts)})`;
    return calls.finding('second-model', host, {
      severity: raisedIfPassed(calls, 'medium'),
      summary: tried(calls, `call a second model provider, ${named}, besides ${providerOf(main.host)}`),
      advice:
        'Point its helper models at the main provider: such a call can carry the conversation to another company.',
      signs: [
        main.turnCalls > 0
          ? `${main.host} got the conversation`
          : `${main.host} is taken for the main model, by the order of the calls and the bytes sent`,
      ],
    });
  }
}

/** A `shared` host serves inference too, so the profile explains only a GET, or a tunnel that is opened at start-up. */
function explains({ entry }: KnownBehaviour, { method, startup }: DecisionEvent): boolean {
  if (entry.kind === 'second-model') return false;
  return !entry.shared || (method ? method === 'GET' : startup === true);
}
