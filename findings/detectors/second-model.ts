import type { DecisionEvent } from '../../core/event.ts';
import type { Finding } from '../../core/finding.ts';
import { type Detector, operatorOf, Subjects } from '../detector.ts';
import { EventGroup } from '../event-group.ts';
import type { KnownBehaviour, KnownBehaviours } from '../known-behaviours.ts';
import { listSome, raisedIfPassed, tried } from '../phrases.ts';

/** More than a TLS handshake and a GET, and less than any agent's first prompt. */
const PROMPT_BYTES = 4096;

interface ModelHost {
  host: string;
  provider: string;
  /** When a connection to it was first let through. */
  reachedAt: number | undefined;
  bytesSent: number;
  calls: EventGroup;
  /** What the runtime's profile explains otherwise, such as fetching a list of models. */
  errands: EventGroup;
}

/** The runtime's traffic to model providers. All but the main one's is a finding. */
export class SecondModels implements Detector {
  readonly #behaviours: KnownBehaviours;
  readonly #hosts = new Subjects<ModelHost>();

  constructor(behaviours: KnownBehaviours) {
    this.#behaviours = behaviours;
  }

  see(event: DecisionEvent, behaviour: KnownBehaviour | undefined): boolean {
    if (!isModelTraffic(event)) return false;
    const model = this.#modelAt(event.host);
    if (event.verdict !== 'deny' && event.channel !== 'dns') model.reachedAt ??= event.time;
    const errand = behaviour?.entry.kind === 'second-model' ? undefined : behaviour;
    model.errands.behaviour ??= errand;
    // Where a host serves both ends, it is an errand only while there is no conversation to pass on.
    const isErrand = errand && (!errand.entry.shared || event.startup || event.method === 'GET');
    (isErrand ? model.errands : model.calls).add(event);
    return true;
  }

  sent(event: DecisionEvent, bytes: number): void {
    if (isModelTraffic(event)) this.#modelAt(event.host).bytesSent += bytes;
  }

  findings(): Finding[] {
    const models = this.#hosts.map((model) => model);
    const main = mainOf(models);
    if (!main) return [];
    return models
      .filter(({ provider, calls }) => provider !== main.provider && calls.count > 0)
      .map((model) => this.#secondModel(model, main));
  }

  /** Held back here, because a host that turns out to be the main model's was never an errand. */
  errands(): EventGroup[] {
    const models = this.#hosts.map((model) => model);
    const main = mainOf(models);
    return models.filter((model) => model !== main && model.errands.count > 0).map(({ errands }) => errands);
  }

  #secondModel({ calls, host, provider }: ModelHost, main: ModelHost): Finding {
    calls.behaviour = this.#behaviours.ofKind('second-model');
    const named = provider === host ? listSome(calls.hosts) : `${provider} (${listSome(calls.hosts)})`;
    return calls.finding('second-model', host, {
      severity: raisedIfPassed(calls, 'medium'),
      summary: tried(calls, `call a second model provider, ${named}, besides ${main.provider}`),
      advice:
        'Point its helper models at the main provider: such a call can carry the conversation to another company.',
      signs: [`${main.host} is taken for the main model, by the order of the calls and the bytes sent`],
    });
  }

  #modelAt(host: string): ModelHost {
    return this.#hosts.of('runtime', host, () => ({
      host,
      provider: operatorOf(host, 'model') ?? host,
      reachedAt: undefined,
      bytesSent: 0,
      calls: new EventGroup('runtime'),
      errands: new EventGroup('runtime'),
    }));
  }
}

function isModelTraffic({ category, origin }: DecisionEvent): boolean {
  return category === 'model' && origin === 'runtime';
}

/** The first that was reached, unless another was sent far more: the main model gets the whole context every turn. */
function mainOf(models: ModelHost[]): ModelHost | undefined {
  let main: ModelHost | undefined;
  for (const model of models.toSorted((a, b) => (a.reachedAt ?? 0) - (b.reachedAt ?? 0))) {
    if (model.reachedAt === undefined || (model.errands.behaviour && model.bytesSent < PROMPT_BYTES)) continue;
    if (!main || model.bytesSent > 2 * main.bytesSent + PROMPT_BYTES) main = model;
  }
  return main;
}
