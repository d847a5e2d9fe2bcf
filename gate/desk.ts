import type { Attribution, Attributor, Declaration } from '../attribution/attributor.ts';
import { isLoopback, unmapped } from '../core/endpoint.ts';
import type { DecisionEvent, EventSink } from '../core/event.ts';
import type { Peer } from '../core/peer.ts';
import type { Category, Channel } from '../core/vocabulary.ts';
import type { Host } from '../policy/host.ts';
import type { ClientIdentity, Decision, Policy } from '../policy/policy.ts';
import type { Caller } from './caller.ts';

/** What a way in saw a caller try. */
export interface Attempt
  extends Pick<
    DecisionEvent,
    'port' | 'address' | 'protocol' | 'method' | 'path' | 'queryType' | 'searchSuffix' | 'sni' | 'detail'
  > {
  channel: Channel;
  /** Left out where a malformed request named none. */
  host?: Host;
  /** Set where the attempt itself shows the category, as a DoH request does on any host. */
  category?: Category;
  /** Identical packets that are reported at once. */
  count?: number;
}

/** An attempt with all that is known about it before it is decided. */
export interface Case<Seen extends Attempt = Attempt> {
  caller: Caller;
  attempt: Seen;
  standing: ClientIdentity;
  category: Category;
  attribution: Attribution;
}

export interface DeskOptions {
  run: string;
  policy: Policy;
  attributor: Attributor;
  sink: Required<EventSink>;
  /** True in a sandbox, where every caller is on this machine whatever its address. */
  callersAreLocal?: boolean;
}

/** Where every attempt starts and ends, by any way in: who is asking, and the record of what was decided. */
export class Desk {
  /** Replaced when the policy is reloaded. */
  policy: Policy;
  readonly sink: Required<EventSink>;
  readonly #options: DeskOptions;

  constructor(options: DeskOptions) {
    this.policy = options.policy;
    this.sink = options.sink;
    this.#options = options;
  }

  meet(peer: Peer, declared?: Declaration): Caller {
    const isLocal = this.#options.callersAreLocal || isLoopback(peer.localAddress);
    return {
      process: this.#options.attributor.findProcess(peer),
      declared,
      source: isLocal ? undefined : unmapped(peer.localAddress),
      token: undefined,
    };
  }

  open<Seen extends Attempt>(caller: Caller, attempt: Seen): Case<Seen> {
    const { channel, host, port, method, path } = attempt;
    const { process, declared, source, token } = caller;
    const category = attempt.category ?? (host ? this.policy.categoryOf(host, port) : 'other');
    const clues = { process, declared, source, channel, host: host?.text ?? '', port, category, method, path };
    return {
      caller,
      attempt,
      category,
      standing: this.policy.identifyClient(source, token),
      attribution: this.#options.attributor.attribute(clues),
    };
  }

  record({ caller, attempt, standing, category, attribution }: Case, decision: Decision): DecisionEvent {
    const event: DecisionEvent = {
      time: Date.now(),
      run: this.#options.run,
      channel: attempt.channel,
      verdict: decision.verdict,
      reason: decision.reason,
      rule: decision.rule,
      host: attempt.host?.text ?? '',
      port: attempt.port,
      address: attempt.address,
      protocol: attempt.protocol,
      origin: attribution.origin,
      evidence: attribution.evidence,
      category: decision.reason === 'encrypted-dns' ? 'encrypted-dns' : category,
      process: caller.process?.info,
      count: attempt.count ?? 1,
      client: standing.admitted ? standing.client : undefined,
      source: caller.source,
      method: attempt.method,
      path: attempt.path,
      queryType: attempt.queryType,
      searchSuffix: attempt.searchSuffix,
      sni: attempt.sni,
      detail: attempt.detail,
      startup: attribution.startup,
      tool: attribution.tool,
    };
    this.sink.decision(event);
    return event;
  }
}
