// How long the turns of a conversation took, and how long the record leaves room for.
import type { ModelCall } from '../../core/conversation.ts';
import type { Run } from '../../core/run.ts';
import { callsByTurn, endOf, latest } from '../summary/conversation.ts';
import type { Group } from '../summary/traffic.ts';

export interface TurnTimes {
  slowestMs: number;
  /** A turn that may have taken longer than its calls show. `atMostMs` is null where it never got its reply. */
  doubt: { cause: string; atMostMs: number | null } | null;
}

interface TurnSpan {
  from: number;
  to: number;
  last: ModelCall;
}

type Doubt = [cause: string, atMostMs: number];

const UNANSWERED: Doubt = ['a turn ended without a reply', Infinity];

function spanOf(calls: Group<ModelCall>): TurnSpan {
  const [first] = calls;
  return { from: first.startedAt, to: latest(calls.map(endOf)), last: calls.at(-1) ?? first };
}

/** A turn whose last reply calls a tool was over, at the latest, when the next one began or the run ended. */
function doubtsOnEndings(turns: TurnSpan[], run: Run): Doubt[] {
  return turns.flatMap(({ from, to, last }, index): Doubt[] => {
    if (!last.succeeded) return [UNANSWERED];
    if (last.tools.length === 0) return [];
    const next = turns[index + 1];
    if (!next && run.stoppedBy !== undefined) return [['the last turn had not ended', Infinity]];
    // Turns that overlap belong to different sessions, so one says nothing of the other's end.
    const end = next && next.from >= to ? next.from : Date.parse(run.endedAt ?? run.lastSeenAt);
    return [['a turn ended in a tool call', end - from]];
  });
}

/** A prompt gets its turn only once it is answered, so a failed call between turns may be the next one's first try. */
function doubtsOnFailures(failures: ModelCall[], turns: TurnSpan[]): Doubt[] {
  const models = new Set(turns.map(({ last }) => last.model));
  let index = 0;
  return failures.flatMap((call): Doubt[] => {
    while ((turns[index]?.to ?? Infinity) <= call.startedAt) index++;
    const next = turns[index];
    // A failure after the last turn is taken for a side call's, such as a title's, where no turn used that model.
    if (!next) return turns.length === 0 || models.has(call.model) ? [UNANSWERED] : [];
    return next.from < endOf(call) ? [] : [['a prompt failed before one was answered', next.to - call.startedAt]];
  });
}

/** The calls are in order of their start. */
export function turnTimesOf(calls: readonly ModelCall[], run: Run): TurnTimes {
  const isStrayFailure = ({ succeeded, turn }: ModelCall) => !succeeded && turn === undefined;
  const turns = callsByTurn(calls.filter((call) => !isStrayFailure(call))).map(spanOf);
  const doubts = [...doubtsOnEndings(turns, run), ...doubtsOnFailures(calls.filter(isStrayFailure), turns)];
  const [worst] = doubts.sort(([, a], [, b]) => b - a);
  return {
    slowestMs: callsByTurn(calls)
      .map(spanOf)
      .reduce((slowest, { from, to }) => Math.max(slowest, to - from), 0),
    doubt: worst ? { cause: worst[0], atMostMs: Number.isFinite(worst[1]) ? worst[1] : null } : null,
  };
}
