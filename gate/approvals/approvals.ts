import { randomBytes } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { LRUCache } from 'lru-cache';
import { destinationOf, type PendingApproval } from '../../core/approval.ts';
import { now } from '../../core/clock.ts';
import { isoTime } from '../../core/public-event.ts';
import type { Decision } from '../../policy/policy.ts';
import { type Attempt, clientOf, type RequestContext } from '../attempt.ts';

const ANSWER_WITHIN_MS = 60_000;
/** More than a person can read in a minute. */
const MAX_QUESTIONS = 32;
/** Each waiting attempt holds a socket or a query. One question cannot take all the room. */
const MAX_WAITING_PER_QUESTION = 64;
const WEB_PORTS = [80, 443];

/** How a wait ended: with an approval, or with a refusal that may keep the reason which the policy gave. */
export type ApprovalResult =
  { isApproved: true } | { isApproved: false; isDeclined: boolean; isAnswered?: true; detail: string };

type Scope = Pick<PendingApproval, 'host' | 'port' | 'origin' | 'client'>;

interface Question {
  shown: Omit<PendingApproval, 'waiting'>;
  waiters: Map<Attempt, (result: ApprovalResult) => void>;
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

  /** The decision of an earlier approval that covers this attempt. */
  grantFor(context: RequestContext): Decision | undefined {
    const asked = scopeOf(context);
    const isQuery = context.attempt.channel === 'dns';
    const grant = this.#grantsByHost.get(asked.host)?.find((scope) => covers(scope, asked, isQuery));
    return grant && { verdict: 'allow', reason: 'approved', rule: `${destinationOf(grant)} (approved for this run)` };
  }

  /** Holds an attempt until it is answered. Attempts with the same scope share one question. */
  async ask(context: RequestContext): Promise<ApprovalResult> {
    const scope = scopeOf(context);
    const known = this.#questions.get(keyOf(scope));
    if (this.#isClosed) return unanswered('outgate was stopping, so nobody was asked');
    if (known ? known.waiters.size >= MAX_WAITING_PER_QUESTION : this.size >= MAX_QUESTIONS) {
      return unanswered('too much was already waiting for approval, so nobody was asked');
    }
    const question = known ?? this.#open(scope, context);
    const result = new Promise<ApprovalResult>((resolve) => question.waiters.set(context.attempt, resolve));
    if (!known) this.emit('asked', describe(question));
    return result;
  }

  /** Returns false where the question is no longer open. */
  answer(id: string, isApproved: boolean): boolean {
    const question = [...this.#questions.values()].find(({ shown }) => shown.id === id);
    if (!question) return false;
    if (!isApproved)
      this.#end(question, { isApproved, isDeclined: true, isAnswered: true, detail: 'a person refused it' });
    else {
      const { host, port, origin, client } = question.shown;
      this.#grantsByHost.set(host, [...(this.#grantsByHost.get(host) ?? []), { host, port, origin, client }]);
      // The approval may answer other questions too, such as the DNS query beside a connection.
      for (const open of [...this.#questions.values()]) {
        const isCovered = open.shown.host === host && covers(question.shown, open.shown, open.shown.port === undefined);
        if (isCovered) this.#end(open, { isApproved });
      }
    }
    return true;
  }

  /** A question goes with the last client that waits for it. */
  withdraw(attempt: Attempt): void {
    const left = unanswered('the client left while it waited for approval');
    for (const question of this.#questions.values()) {
      question.waiters.get(attempt)?.(left);
      if (question.waiters.delete(attempt) && question.waiters.size === 0) this.#end(question, left);
    }
  }

  /** Refuses what is waiting, and asks nothing more. */
  close(): void {
    this.#isClosed = true;
    for (const question of this.#questions.values())
      this.#end(question, unanswered('outgate stopped before an answer'));
  }

  #open(scope: Scope, { caller, attribution }: RequestContext): Question {
    const askedAt = now();
    const detail = `nobody answered in ${ANSWER_WITHIN_MS / 1000} s`;
    const question: Question = {
      shown: {
        id: randomBytes(3).toString('hex'),
        run: this.#run,
        ...scope,
        process: caller.process?.info,
        tool: attribution.tool,
        askedAt: isoTime(askedAt),
        expiresAt: isoTime(askedAt + ANSWER_WITHIN_MS),
      },
      waiters: new Map(),
      deadline: setTimeout(
        () => this.#end(question, { isApproved: false, isDeclined: true, detail }),
        ANSWER_WITHIN_MS,
      ),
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
  return { isApproved: false, isDeclined: false, detail };
}
