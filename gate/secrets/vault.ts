import { isLoopback } from '../../core/endpoint.ts';
import type { ProcessInfo } from '../../core/event.ts';
import type { Policy } from '../../policy/policy.ts';
import type { ConnectionAttempt, Route, SecretUse } from '../attempt.ts';
import { HeldSecret } from './held-secret.ts';
import { Replacer } from './replacer.ts';
import { SecretSwap } from './swap.ts';

/** Holds a policy's secrets, and says which of them a request may be given. */
export class Vault {
  readonly secrets: readonly HeldSecret[];
  readonly #policy: Policy;
  readonly #values: Replacer;
  readonly #maskedProcesses = new WeakMap<ProcessInfo, ProcessInfo>();

  /** `earlier` is the vault from before a reload. */
  constructor(policy: Policy, earlier?: Vault) {
    this.#policy = policy;
    this.secrets = policy.secrets.map(
      (secret) =>
        new HeldSecret(
          secret,
          earlier?.secrets.find(({ name }) => name === secret.name),
        ),
    );
    this.#values = new Replacer(this.secrets.flatMap(({ echoes }) => echoes.map(([value]) => [value, '***'] as const)));
  }

  /** By the name of each secret. */
  get placeholders(): Record<string, string> {
    return Object.fromEntries(this.secrets.map(({ name, placeholder }) => [name, placeholder]));
  }

  /** Masks every real value, for a text that is to be recorded. */
  hide(text: string): string {
    return this.secrets.length === 0 ? text : this.#values.replace(text);
  }

  /** Under `serve` a real value may stand in a command line, such as that of the script which started the agent. */
  hideInProcess(process: ProcessInfo): ProcessInfo {
    if (this.secrets.length === 0) return process;
    const hideIn = ({ pid, command }: ProcessInfo['parents'][number]) => ({ pid, command: this.hide(command) });
    const masked = this.#maskedProcesses.get(process) ?? { ...hideIn(process), parents: process.parents.map(hideIn) };
    this.#maskedProcesses.set(process, masked);
    return masked;
  }

  /** The secret whose placeholder the request carries. One that is meant for another host comes first. */
  useIn(attempt: ConnectionAttempt): SecretUse | undefined {
    const { request } = attempt;
    if (!request || this.secrets.length === 0) return undefined;
    const own = this.#secretsFor(attempt);
    const misused = this.secrets.find(
      (secret) => !own.includes(secret) && (secret.isInAnyField(request.headers) || secret.isCarriedBy(request)),
    );
    const used = misused ?? own.find((secret) => secret.isCarriedBy(request));
    return used && { name: used.name, isMisuse: used === misused };
  }

  /** Returns nothing unless the request is to a secret's host. Values go out only where `isConfidential`. */
  swapFor(attempt: ConnectionAttempt, route: Route, onUnknownCoding: () => void): SecretSwap | undefined {
    const { request } = attempt;
    const own = request && this.secrets.length > 0 ? this.#secretsFor(attempt) : [];
    if (!request || own.length === 0) return undefined;
    const toSend = isConfidential(attempt, route) ? own.filter((secret) => secret.isCarriedBy(request)) : [];
    return new SecretSwap({ toSend, toHide: own, method: request.method, onUnknownCoding });
  }

  #secretsFor(attempt: ConnectionAttempt): HeldSecret[] {
    const names = this.#policy.secretsFor(attempt).map(({ name }) => name);
    return this.secrets.filter(({ name }) => names.includes(name));
  }
}

/** Whether only the named server can read the request: it goes over verified TLS, or never leaves this machine. */
export function isConfidential({ protocol, addressMismatch }: ConnectionAttempt, route: Route): boolean {
  if (addressMismatch) return false;
  const { addresses, viaParent } = route;
  return (
    protocol === 'https' || (!viaParent && addresses.length > 0 && addresses.every(({ text }) => isLoopback(text)))
  );
}
