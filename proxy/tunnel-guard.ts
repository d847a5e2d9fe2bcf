import type { ConnectionAttempt } from '../gate/attempt.ts';
import type { Flow } from '../gate/flow.ts';
import { parseAuthority } from '../policy/host.ts';
import { headTooLarge } from './doorway.ts';
import { parseGreeting } from './greeting.ts';
import { parseTarget } from './http/target.ts';
import type { Guard } from './relay.ts';
import type { Services } from './services.ts';
import { isVisibleDoh } from './visible-doh.ts';
import { parseRequestHead, type RequestHead } from './wire/request-head.ts';

/** Many sites share one address, so a tunnel to an allowed host must not be used to ask that address for another. */
export class TunnelGuard implements Guard {
  isDone = false;
  readonly #flow: Flow;
  readonly #services: Services;
  #held: Buffer | undefined;
  /** What has gone upstream, while it may still become the head of an HTTP request. */
  #passed: Buffer | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(flow: Flow, services: Services) {
    this.#flow = flow;
    this.#services = services;
  }

  push(chunk: Buffer): Buffer | undefined {
    if (this.#passed) return this.#followPlainText(chunk);
    const flow = this.#flow;
    const bytes = this.#held ? Buffer.concat([this.#held, chunk]) : chunk;
    const greeting = parseGreeting(bytes, flow.attempt.port);
    if (greeting.status === 'incomplete') {
      const { headMs } = this.#services.limits;
      this.#held = this.#held ? bytes : Buffer.from(chunk);
      this.#timer ??= setTimeout(() => flow.refuse('limit', 'the ClientHello took too long'), headMs);
      return undefined;
    }
    this.cancel();
    if (greeting.status === 'malformed') flow.refuse('malformed', greeting.cause);
    else if (greeting.message.kind === 'tls') {
      flow.reconsider({ protocol: 'tls', serverName: greeting.message.serverName ?? null });
    } else return this.#followPlainText(bytes);
    this.isDone = true;
    return flow.isOpen ? bytes : undefined;
  }

  finish(): Buffer | undefined {
    const held = this.#held;
    this.cancel();
    // A lone byte can ask for nobody.
    if (!held || held.length === 1) return held;
    this.#flow.refuse('malformed', 'the ClientHello was cut short');
    return undefined;
  }

  cancel(): void {
    clearTimeout(this.#timer);
    this.#held = undefined;
  }

  /**
   * Some clients tunnel plain HTTP too, and their first request is as visible as any other. A server acts only on a whole
   * head, so just its last piece is withheld: another protocol that starts in capitals is never kept waiting.
   */
  #followPlainText(chunk: Buffer): Buffer | undefined {
    const { limits } = this.#services;
    const bytes = this.#passed ? Buffer.concat([this.#passed, chunk]) : chunk;
    const head = parseRequestHead(bytes);
    if (head.status === 'complete') this.#checkRequest(head.message);
    if (head.status !== 'incomplete') this.isDone = true;
    else if (bytes.length <= limits.headBytes) this.#passed = this.#passed ? bytes : Buffer.from(chunk);
    else if (bytes.includes('\n')) this.#flow.refuse('limit', headTooLarge(limits).detail);
    else this.isDone = true;
    return this.#flow.isOpen ? chunk : undefined;
  }

  #checkRequest({ method, target, headers }: RequestHead): void {
    // Whoever allows another proxy allows what it carries.
    if (method === 'CONNECT') return;
    const asked = (parseTarget(target) ?? parseAuthority(headers.get('host') ?? '', this.#flow.attempt.port))?.host;
    const facts: Partial<ConnectionAttempt> = {
      protocol: 'http',
      request: {
        method,
        target: parseTarget(target)?.path ?? target,
        headers: [...headers].flat(),
        upgrade: headers.has('upgrade'),
        isDoh: isVisibleDoh(target, headers.get('content-type'), headers.get('accept')),
      },
    };
    if (asked?.kind === 'name') facts.serverName = asked;
    this.#flow.reconsider(facts);
  }
}
