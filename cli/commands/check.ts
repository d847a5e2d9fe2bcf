import type { Command } from 'commander';
import { errorMessage, UsageError } from '../../core/errors.ts';
import { supplyCriteria } from '../../report/criteria/commands.ts';
import { hostsNamedBy, type RunEvidence } from '../../report/criteria/evidence.ts';
import { judge } from '../../report/criteria/judge.ts';
import { renderJunit, renderJunitError } from '../../report/formats/junit.ts';
import { Terminal } from '../../report/formats/terminal.ts';
import type { CriterionStatus, Judgement } from '../../report/model/verdict.ts';
import { judgeRun } from '../../report/report.ts';
import { Store } from '../../store/store.ts';
import { askOutgate } from '../control-client.ts';
import { dataFlag, flag, runFlag } from '../flags.ts';
import { criteriaFlag, type GradedRunFlags, readGraded } from '../graded-run.ts';
import { writeOutput } from '../output-file.ts';

/** outgate first writes what it has queued, and waits some seconds for a slow disk. */
const PATIENCE_MS = 30_000;

interface Flags extends GradedRunFlags {
  junit?: string;
  allowPartial?: boolean;
}

export function define(command: Command): void {
  command
    .addOption(dataFlag())
    .addOption(runFlag())
    .addOption(criteriaFlag())
    .addOption(flag('--junit <file>', 'also write the results as JUnit XML'))
    .addOption(flag('--allow-partial', 'accept a limit on refusals that only the runtime broke'))
    .addHelpText('after', '\nInside `outgate run` it judges that run, as far as it has come.')
    .action(check);
}

async function askCurrentRun(proxy: string, hosts: string[]): Promise<RunEvidence> {
  const query = new URLSearchParams(hosts.map((host): [string, string] => ['host', host]));
  try {
    const { status, body } = await askOutgate(proxy, {
      path: `/run?${query}`,
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    if (status !== 200) throw new Error(`it answered ${status}`);
    return JSON.parse(body) as RunEvidence;
  } catch (error) {
    throw new UsageError(`Cannot get the current run from the outgate at OUTGATE_CONTROL: ${errorMessage(error)}.`);
  }
}

/** A sandbox hides the store, so the outgate around it is asked. The result is undefined if another run is meant. */
async function judgeCurrentRun(proxy: string, { run, criteria }: Flags): Promise<Judgement | undefined> {
  const current = run === 'latest' ? undefined : (await askCurrentRun(proxy, [])).run;
  if (current && current.id !== run && current.name !== run) return undefined;
  const supplied = criteria === undefined ? undefined : await supplyCriteria(criteria);
  return judge(await askCurrentRun(proxy, hostsNamedBy(supplied?.criteria)), supplied);
}

function judgeStoredRun(flags: Flags): Promise<Judgement> {
  new Store(flags.data).requireNewestKnown(flags.run);
  return readGraded(flags, judgeRun);
}

async function grade(flags: Flags): Promise<Judgement> {
  const proxy = process.env.OUTGATE_CONTROL;
  const judgement = (proxy && (await judgeCurrentRun(proxy, flags))) || (await judgeStoredRun(flags));
  if (judgement.verdict.status !== null) return judgement;
  throw new UsageError(`No criteria were fixed for run ${judgement.run.id}. Name a file with --criteria.`);
}

async function check(flags: Flags): Promise<void> {
  const judgement = await grade(flags).catch((error) => {
    if (flags.junit !== undefined) writeOutput(flags.junit, renderJunitError(errorMessage(error)));
    throw error;
  });
  const { verdict } = judgement;
  const accepted: CriterionStatus[] = flags.allowPartial ? ['held', 'partial'] : ['held'];
  // The exit code is set first, because a reader that closes the pipe early ends the process.
  if (!accepted.some((status) => status === verdict.status)) process.exitCode = 1;
  if (flags.junit !== undefined) writeOutput(flags.junit, renderJunit(judgement, accepted));
  console.log(new Terminal(process.stdout).judgement(judgement, verdict.qualifications).join('\n'));
}
