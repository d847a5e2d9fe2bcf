import { useEffect, useState } from 'preact/hooks';
import { type ApprovalAnswer, destinationOf, type PendingApproval } from '../../../core/approval.ts';
import { plural } from '../../../core/text/format.ts';
import { type Questions, SECRET_HEADER } from '../../api.ts';
import { fetchResource, type Resource, useResource } from '../state/resource.ts';
import { Card, Notice } from '../ui/card.tsx';
import { IconButton } from '../ui/icon.tsx';
import { OriginMark } from '../ui/marks.tsx';
import { Destination, Prose, Time } from '../ui/text.tsx';
import { secret, setSecret } from './secret.ts';

/** The agent decides when a question appears or is withdrawn, so it could slide one under a click meant for another. */
const ARMING_MS = 1000;

const ANSWERS: [ApprovalAnswer, string][] = [
  ['approve', 'Approve for this run'],
  ['always', 'Always allow'],
  ['refuse', 'Refuse'],
];

/** Shows nothing unless a run that was started with --ask is waiting. */
export function QuestionsCard({ shownRun }: { shownRun: string | undefined }) {
  const { data } = useResource<Questions>('api/approvals', true);
  const [outcome, setOutcome] = useState<Resource<{ message: string }>>();
  const answer = async (id: string, choice: ApprovalAnswer) => {
    const init = { method: 'POST', headers: { [SECRET_HEADER]: encodeURIComponent(secret.value ?? '') } };
    const result = await fetchResource<{ message: string }>(`api/approvals/${encodeURIComponent(id)}/${choice}`, init);
    if (result.status === 403) setSecret(undefined);
    setOutcome(result);
  };
  const pending = data?.pending ?? [];
  return (
    <div class="questions" aria-live="polite">
      {data && pending.length > 0 && (
        <Card title="Waiting for your answer" count={pending.length} hint="nothing leaves until you answer">
          {pending.map((question, index) => (
            <Question
              key={`${index} ${question.id}`}
              question={question}
              namesRun={question.run !== shownRun}
              onAnswer={(choice) => answer(question.id, choice)}
            />
          ))}
          {!secret.value && <SecretForm file={data.secretFile} />}
        </Card>
      )}
      {outcome && (
        <div class="outcome">
          <Notice tone={outcome.error ? 'bad' : 'plain'}>
            <Prose text={outcome.error ?? outcome.data?.message ?? ''} />
          </Notice>
          <IconButton icon="close" label="Dismiss" onClick={() => setOutcome(undefined)} />
        </div>
      )}
    </div>
  );
}

interface QuestionProps {
  question: PendingApproval;
  namesRun: boolean;
  onAnswer(answer: ApprovalAnswer): Promise<void>;
}

function Question({ question, namesRun, onAnswer }: QuestionProps) {
  const { id, port, origin, client, process, tool, waiting, run, expiresAt } = question;
  const [isArmed, setArmed] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setArmed(true), ARMING_MS);
    return () => clearTimeout(timer);
  }, []);
  const choose = async (answer: ApprovalAnswer) => {
    setArmed(false);
    await onAnswer(answer);
    setArmed(true);
  };
  const details = [
    `question ${id}`,
    port === undefined && 'a DNS query, for ports 80 and 443',
    client && `client ${client}`,
    tool && `tool ${tool.name}`,
    namesRun && `run ${run}`,
    waiting > 1 && `${plural(waiting, 'attempt')} waiting`,
  ];
  return (
    <article class="question" aria-label={destinationOf(question)}>
      <h3>
        <Destination {...question} />
      </h3>
      <div class="actions">
        {secret.value &&
          ANSWERS.map(([answer, title]) => (
            <button key={answer} type="button" class="button" disabled={!isArmed} onClick={() => choose(answer)}>
              {title}
            </button>
          ))}
      </div>
      <p class="aside">
        <OriginMark origin={origin} /> {details.map((text) => text && `· ${text} `)}· refused at{' '}
        <Time at={expiresAt} as="clock" /> if not answered
      </p>
      {process && <code title={process.command}>{process.command}</code>}
    </article>
  );
}

function SecretForm({ file }: { file: string }) {
  const submit = (submission: SubmitEvent) => {
    submission.preventDefault();
    setSecret(String(new FormData(submission.target as HTMLFormElement).get('secret')).trim() || undefined);
  };
  return (
    <footer>
      <p>
        This page is read-only. Answer with <code>outgate approve ID</code>, or paste the secret from{' '}
        <code>{file}</code>.
      </p>
      <form class="secret-form" onSubmit={submit}>
        <input type="password" name="secret" aria-label="Approval secret" autocomplete="off" required />
        <button type="submit" class="button">
          Unlock
        </button>
      </form>
    </footer>
  );
}
