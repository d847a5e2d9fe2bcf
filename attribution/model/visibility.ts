// Silence proves that a model has not answered only where its calls would have come through outgate.
import { RemotePorts } from '../../linux/proc-net.ts';
import type { NamedModels } from '../../policy/known-models.ts';
import { MISSED_START, MODEL_PAST_PROXY, NO_MODEL_HOST, type Notice } from '../notices.ts';
import type { Placement, Runtime } from '../process/runtime-trees.ts';

export interface VisibilityOptions {
  isSandbox: boolean;
  /** Both are asked each time, since the policy may be reloaded. */
  namedModels(): NamedModels;
  isModelHost?(name: string): boolean;
  notify(notice: Notice): void;
}

const THIS_MACHINE = /^(localhost|127\.|\[?::1)/;
const MAX_PROXY_PORTS = 64;

export class ModelVisibility {
  readonly #options: VisibilityOptions;
  readonly #proxyPorts = new Set<number>();
  readonly #remotePorts = new WeakMap<Runtime, RemotePorts>();

  constructor(options: VisibilityOptions) {
    this.#options = options;
  }

  get namesModel(): boolean {
    return this.#options.namedModels() !== 'none';
  }

  /** A client has connected to outgate on this port. */
  noteProxyPort(port: number): void {
    if (this.#proxyPorts.size < MAX_PROXY_PORTS) this.#proxyPorts.add(port);
  }

  seesCallsOf({ runtime, branch }: Placement): boolean {
    const { isSandbox, namedModels, isModelHost } = this.#options;
    const { root, conversation } = runtime;
    const named = namedModels();
    // Nothing gets past a sandbox, and what looks like a prompt to an unnamed host is noticed.
    if (isSandbox) return named !== 'none' || root.profile !== undefined;
    if (named === 'none' || conversation.clock.earliest) return named !== 'none';
    const skipsModel = (entry: string) =>
      entry === '*' || (THIS_MACHINE.test(entry) ? named === 'local' : isModelHost?.(entry));
    // A runtime whose HTTP client ignores the proxy variables still hands them on to its tools.
    runtime.goesPastProxy ||=
      root.noProxy.some(skipsModel) || (branch.length > 0 && this.#hasConnectedElsewhere(runtime));
    return !runtime.goesPastProxy;
  }

  reportMissedStart(): void {
    this.#options.notify(MISSED_START);
  }

  /** Tells the operator why timing labels nothing. */
  explain(): void {
    this.#options.notify(this.namesModel ? MODEL_PAST_PROXY : NO_MODEL_HOST);
  }

  #hasConnectedElsewhere(runtime: Runtime): boolean {
    const ports = this.#remotePorts.get(runtime) ?? new RemotePorts(runtime.root.started.pid);
    this.#remotePorts.set(runtime, ports);
    return ports.ofNewConnections().some((port) => !this.#proxyPorts.has(port));
  }
}
