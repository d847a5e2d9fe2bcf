// A pass needs evidence. This file decides, for every view, whether a run did its work and was wholly recorded.
import { plural } from '../../core/text/format.ts';
import { type CriteriaFile, DEFAULT_EXIT_CODES, stepsOf } from './criterion.ts';
import type { RunEvidence } from './evidence.ts';

/** One reason why a run proves no pass. */
export interface Gap {
  /** `record`: a part of the run is not on record. `work`: the record shows no finished work. */
  kind: 'record' | 'work';
  /** A few words to stand beside a grade: "exit code 1". */
  label: string;
  /** The same as a clause: "the command ended with exit code 1". */
  text: string;
}

/** A shell's codes for SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE and SIGSEGV. No request to stop causes these. */
const CRASH_CODES = [132, 133, 134, 135, 136, 139];

type MaybeGap = false | [label: string, text: string];

/** A run that is meant to be judged before its end: a `serve`, or a `run` whose own command asks. */
export function isJudgedSoFar({ run, isAskedFromInside }: RunEvidence): boolean {
  return run.state === 'live' && (run.kind === 'serve' || isAskedFromInside);
}

/** Why nothing in the record can be believed, not even a command's stored result. */
export function sealGap({ seal }: RunEvidence): MaybeGap {
  if (seal.state === 'altered') return ['altered', `the run was altered (${seal.detail})`];
  return seal.isMissing === true && ['seal missing', "the run's seal is missing"];
}

function recordGaps(evidence: RunEvidence): MaybeGap[] {
  const { state, eventsDropped } = evidence.run;
  const lost = plural(eventsDropped, 'event');
  const dropped = plural(evidence.attemptsDropped, 'attempt');
  return [
    sealGap(evidence),
    state === 'interrupted' && ['interrupted', 'the run was interrupted before its record was closed'],
    state === 'live' && !isJudgedSoFar(evidence) && ['still running', 'the run has not ended'],
    eventsDropped > 0 && [`${lost} lost`, `the store lost ${lost}`],
    evidence.attemptsDropped > 0 && [`${dropped} dropped`, `outgate dropped ${dropped} without a decision`],
  ];
}

function endingGap(evidence: RunEvidence, exitCodes: readonly number[]): MaybeGap {
  const { kind, state, exitCode, stoppedBy } = evidence.run;
  if (kind === 'serve' || stoppedBy === 'scenario') return false;
  if (exitCode === null) return state === 'ended' && ['no exit code', "the command's ending is not on record"];
  if (exitCodes.includes(exitCode)) return false;
  if (stoppedBy === null || CRASH_CODES.includes(exitCode)) {
    return [`exit code ${exitCode}`, `the command ended with exit code ${exitCode}`];
  }
  // A service has no other ending than a signal, and its model's answer shows that it came up first.
  return !evidence.firstModelCallAt && ['stopped early', 'the command was stopped before any model had answered'];
}

function scenarioGap({ run, fixedCriteria }: RunEvidence): MaybeGap {
  const isUnfinished = fixedCriteria && stepsOf(fixedCriteria).length > 0 && run.stoppedBy !== 'scenario';
  return (
    run.state === 'ended' && !!isUnfinished && ['scenario unfinished', 'the command ended before its scenario did']
  );
}

function workGaps(evidence: RunEvidence, exitCodes: readonly number[]): MaybeGap[] {
  const { namesModel, firstModelCallAt, allFailedUpstream } = evidence;
  return [
    endingGap(evidence, exitCodes),
    scenarioGap(evidence),
    allFailedUpstream && ['nothing reached', 'every attempt that was let through failed upstream'],
    namesModel && !firstModelCallAt && ['no model answered', 'no model that the policy names was seen to answer'],
  ];
}

/** The list is empty where the run can prove a pass. */
export function gapsIn(evidence: RunEvidence, file: CriteriaFile | undefined = evidence.fixedCriteria): Gap[] {
  const ofKind = (kind: Gap['kind'], found: MaybeGap[]): Gap[] =>
    found.filter((gap) => gap !== false).map(([label, text]) => ({ kind, label, text }));
  return [
    ...ofKind('record', recordGaps(evidence)),
    ...ofKind('work', workGaps(evidence, file?.exitCodes ?? DEFAULT_EXIT_CODES)),
  ];
}
