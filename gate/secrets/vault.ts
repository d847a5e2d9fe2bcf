import { isLoopback } from '../../core/endpoint.ts';
import type { Policy } from '../../policy/policy.ts';
import type { ConnectionAttempt, Route, SecretUse } from '../attempt.ts';
import { HeldSecret } from './held-secret.ts';
import { placeholderFor } from './placeholder.ts';
import { Replacer } from './replacer.ts';
import { SecretSwap } from './swap.ts';

/** Holds a policy's secrets, and says which of them a request may be given. */
export class Vault {
  readonly secrets: readonly HeldSecret[];
  readonly #policy: Policy;
  readonly #values: Replacer;

  /** A secret keeps the placeholder that it had in the `earlier` vault, since clients already hold that one. */
  constructor(policy: Policy, earlier?: Vault) {
    this.#policy = policy;
    this.secrets = policy.secrets.map((secret) => {
      const kept = earlier?.secrets.find(({ name }) => name === secret.name)?.placeholder;
      return new HeldSecret(secret, kept ?? placeholderFor(secret.name, secret.value));
    });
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
