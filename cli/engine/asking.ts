import type { Socket } from 'node:net';
import { type ApprovalAnswer, destinationOf, type PendingApproval } from '../../core/approval.ts';
import { errorMessage, UsageError } from '../../core/errors.ts';
import { lazy } from '../../core/lazy.ts';
import { Approvals } from '../../gate/approvals/approvals.ts';
import { createApprovalSecret } from '../../gate/approvals/client.ts';
import { type AnswerHandler, serveAnswers } from '../../gate/approvals/server.ts';
import type { OwnListeners } from '../../gate/own-listeners.ts';
import { Answerers, couldAnswerItself, SHARED_ACCOUNT } from './answerers.ts';

const loadRuleEditor = lazy(() => import('../../policy/edit/add-rule.ts'));

/** What `--ask` adds to a run: its questions, and the ways in which a person answers them. */
export class Asking implements AnswerHandler {
  readonly approvals: Approvals;
  /** Lets whoever watches the policy file tell an approved edit from tampering. */
  aroundEdit = <Result>(edit: () => Promise<Result>): Promise<Result> => edit();
  readonly #run: string;
  readonly #policyPath: string | undefined;
  #answerers: Answerers | undefined;
  #server: { close(): void } | undefined;

  constructor(run: string, policyPath: string | undefined) {
    this.approvals = new Approvals(run);
    this.#run = run;
    this.#policyPath = policyPath;
  }

  /** Opens the run to `pending`, `approve`, `refuse` and the dashboard. */
  async listen(dataDir: string, ownListeners: OwnListeners): Promise<void> {
    try {
      createApprovalSecret(dataDir);
      const server = await serveAnswers(dataDir, this.#run, this);
      ownListeners.add(server.endpoint);
      this.#server = server;
    } catch (error) {
      throw new UsageError(`--ask needs a store that it can write, or nobody could answer: ${errorMessage(error)}`);
    }
  }

  /** For a run with no sandbox to keep the token from its clients. `warn` is called at most once. */
  guardAgainstClients(warn: (text: string) => void): void {
    this.#answerers = new Answerers();
    const onAsked = (question: PendingApproval): void => {
      if (!couldAnswerItself(question)) return;
      this.approvals.off('asked', onAsked);
      warn(SHARED_ACCOUNT);
    };
    this.approvals.on('asked', onAsked);
  }

  list(): PendingApproval[] {
    return this.approvals.list();
  }

  async answer(id: string, answer: ApprovalAnswer, connection?: Socket): Promise<string> {
    const question = this.list().find((one) => one.id === id);
    if (!question) throw new UsageError(`Question ${id} is no longer open.`);
    if (connection && this.#answerers?.isAgent(connection, question)) {
      throw new UsageError(
        'This answer comes from an agent, and only a person may answer. Use a terminal of your own.',
      );
    }
    const destination = destinationOf(question);
    // The rule comes first: where it cannot be written, the question stays open for another answer.
    const written = answer === 'always' ? await this.#writeRule(question) : '';
    const wasOpen = this.approvals.answer(id, answer !== 'refuse');
    if (!wasOpen) return `The question about ${destination} had closed meanwhile.${written}`;
    return answer === 'refuse' ? `Refused ${destination}.` : `Approved ${destination} for run ${this.#run}.${written}`;
  }

  close(): void {
    this.approvals.close();
    this.#server?.close();
  }

  async #writeRule({ host, port, origin, client }: PendingApproval): Promise<string> {
    const path = this.#policyPath;
    if (path === undefined) {
      throw new UsageError('This run has no policy file to write the rule to. Approve it without --always.');
    }
    // A policy needs the final dot to tell a name of one label from a mistyped preset.
    const written = /[.:]/.test(host) ? host : `${host}.`;
    const ports = port === undefined ? undefined : [port];
    const rule = { host: written, ports, origin: origin === 'unknown' ? undefined : origin, client };
    const { addAllowRule } = await loadRuleEditor();
    const { item, alreadyAllowedBy } = await this.aroundEdit(() => addAllowRule(path, rule));
    return alreadyAllowedBy ? ` ${alreadyAllowedBy} allows it already.` : ` Added ${item} to ${path}.`;
  }
}
