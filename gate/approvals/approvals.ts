import { randomBytes } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { LRUCache } from 'lru-cache';
import { destinationOf, type PendingApproval } from '../../core/approval.ts';
import { now } from '../../core/clock.ts';
import { isoTime } from '../../core/public-event.ts';
import type { Decision } from '../../policy/policy.ts';
import { clientOf, type RequestContext } from '../attempt.ts';
import type { DecidableContext } from '../decide.ts';

const ANSWER_WITHIN_MS = 60_000;
/** More than a person can read in a minute. */
const MAX_QUESTIONS = 32;
/** Each waiting attempt holds a socket or a query. One question cannot take all the room. */
const MAX_WAITING_PER_QUESTION = 64;
/** What the approval of a DNS query opens, as a rule with no port does. */
export const WEB_PORTS = [80, 443];

/** How a wait ended. `superseded`: a new policy decides the attempt. `unanswered`: nobody had the chance to answer. */
export interface ApprovalResult {
  outcome: 'approved' | 'superseded' | 'refused' | 'expired' | 'unanswered';
  detail: string;
}

const APPROVED: ApprovalResult = { outcome: 'approved', detail: 'a person approved it' };
const REFUSED: ApprovalResult = { outcome: 'refused', detail: 'a person refused it' };
const EXPIRED: ApprovalResult = { outcome: 'expired', detail: `nobody answered in ${ANSWER_WITHIN_MS / 1000} s` };
const SUPERSEDED: ApprovalResult = { outcome: 'superseded', detail: 'the policy now decides it' };

type Scope = Pick<PendingApproval, 'host' | 'port' | 'origin' | 'client'>;

interface Question {
  shown: Omit<PendingApproval, 'waiting'>;
  waiters: Map<DecidableContext, (result: ApprovalResult) => void>;
  deadline: NodeJS.Timeout;
}

function scopeOf(context: RequestContext): Scope {
  const { host, port } = context.attempt;
  return { host: host?.text ?? '', port, origin: context.attribution.origin, client: clientOf(context) };
}

const keyOf = ({ host, port, origin, client }: Scope): string => JSON.stringify([host, port, origin, client]);

/** An approval is as narrow as the rule that `--always` would write. No rule can name the origin `unknown`. */
function covers(grant: Scope, asked: Scope, isQuery: boolean): boolean {
  if (grant.client !== asked.client) return false;
  if (isQuery) return true;
  const ports = grant.port === undefined ? WEB_PORTS : [grant.port];
  return ports.includes(asked.port ?? 0) && (grant.origin === asked.origin || grant.origin === 'unknown');
}

/** The questions that wait for a person, and what has been approved in this run. */
export class Approvals extends EventEmitter<{ asked: [PendingApproval]; ended: [PendingApproval, ApprovalResult] }> {
  readonly #run: string;
  readonly #questions = new Map<string, Question>();
  readonly #grantsByHost = new Map<string, Scope[]>();
  readonly #askedNames = new LRUCache<string, true>({ max: 1024 });
  #isClosed = false;

  constructor(run: string) {
    super();
    this.#run = run;
  }

  get size(): number {
    return this.#questions.size;
  }

  /** Oldest first. */
  list(): PendingApproval[] {
    return [...this.#questions.values()].map(describe);
  }

  hasAskedAbout(name: string): boolean {
    return this.#askedNames.has(name);
  }

  hasApproved(host: string): boolean {
    return this.#grantsByHost.has(host);
  }

  /** The decision of an earlier approval that covers this attempt. */
  grantFor(context: RequestContext): Decision | undefined {
    const asked = scopeOf(context);
    const isQuery = context.attempt.channel === 'dns';
    const grant = this.#grantsByHost.get(asked.host)?.find((scope) => covers(scope, asked, isQuery));
    return grant && { verdict: 'allow', reason: 'approved', rule: `${destinationOf(grant)} (approved for this run)` };
  }

  /** Holds an attempt until it is answered. Attempts with the same scope share one question. */
  async ask(context: DecidableContext): Promise<ApprovalResult> {
    const scope = scopeOf(context);
    const known = this.#questions.get(keyOf(scope));
    if (this.#isClosed) return unanswered('outgate was stopping, so nobody was asked');
    if (known ? known.waiters.size >= MAX_WAITING_PER_QUESTION : this.size >= MAX_QUESTIONS) {
      return unanswered('too much was already waiting for approval, so nobody was asked');
    }
    const question = known ?? this.#open(scope, context);
    const result = new Promise<ApprovalResult>((resolve) => question.waiters.set(context, resolve));
    if (!known) this.emit('asked', describe(question));
    return result;
  }

  /** Returns false where the question is no longer open. */
  answer(id: string, isApproved: boolean): boolean {
    const question = [...this.#questions.values()].find(({ shown }) => shown.id === id);
    if (!question) return false;
    if (!isApproved) this.#end(question, REFUSED);
    else {
      const { host, port, origin, client } = question.shown;
      this.#grantsByHost.set(host, [...(this.#grantsByHost.get(host) ?? []), { host, port, origin, client }]);
      // The approval may answer other questions too, such as the DNS query beside a connection.
      for (const open of [...this.#questions.values()]) {
        const isCovered = open.shown.host === host && covers(question.shown, open.shown, open.shown.port === undefined);
        if (isCovered) this.#end(open, APPROVED);
      }
    }
    return true;
  }

  withdraw(hasLeft: (context: DecidableContext) => boolean): void {
    this.#release(hasLeft, unanswered('the client left while it waited for approval'));
  }

  /** Ends the wait of each attempt that a new policy allows or denies by itself. */
  supersede(isDecided: (context: DecidableContext) => boolean): void {
    this.#release(isDecided, SUPERSEDED);
  }

  /** Refuses what is waiting, and asks nothing more. */
  close(): void {
    this.#isClosed = true;
    for (const question of this.#questions.values())
      this.#end(question, unanswered('outgate stopped before an answer'));
  }

  /** A question goes with the last attempt that waits for it. */
  #release(isReleased: (context: DecidableContext) => boolean, result: ApprovalResult): void {
    for (const question of this.#questions.values()) {
      for (const [context, resolve] of question.waiters) {
        if (!isReleased(context)) continue;
        question.waiters.delete(context);
        resolve(result);
      }
      if (question.waiters.size === 0) this.#end(question, result);
    }
  }

  #open(scope: Scope, { process, attribution }: RequestContext): Question {
    const askedAt = now();
    const question: Question = {
      shown: {
        id: randomBytes(3).toString('hex'),
        run: this.#run,
        ...scope,
        process,
        tool: attribution.tool,
        askedAt: isoTime(askedAt),
        expiresAt: isoTime(askedAt + ANSWER_WITHIN_MS),
      },
      waiters: new Map(),
      deadline: setTimeout(() => this.#end(question, EXPIRED), ANSWER_WITHIN_MS),
    };
    this.#questions.set(keyOf(scope), question);
    this.#askedNames.set(scope.host, true);
    return question;
  }

  #end(question: Question, result: ApprovalResult): void {
    clearTimeout(question.deadline);
    this.#questions.delete(keyOf(question.shown));
    for (const resolve of question.waiters.values()) resolve(result);
    this.emit('ended', describe(question), result);
  }
}

function describe({ shown, waiters }: Question): PendingApproval {
  return { ...shown, waiting: waiters.size };
}

function unanswered(detail: string): ApprovalResult {
  return { outcome: 'unanswered', detail };
}
