import type { Command } from 'commander';
import { errorMessage, UsageError } from '../../core/errors.ts';
import { hostsNamedBy, type RunEvidence } from '../../report/criteria/evidence.ts';
import { judge, type SuppliedCriteria, supplyCriteria } from '../../report/criteria/judge.ts';
import { renderJunit, renderJunitError } from '../../report/formats/junit.ts';
import { Terminal } from '../../report/formats/terminal.ts';
import type { CriterionStatus, Judgement } from '../../report/model/verdict.ts';
import { judgeRun } from '../../report/report.ts';
import { Store } from '../../store/store.ts';
import { askOutgate } from '../control-client.ts';
import { dataFlag, flag, runFlag } from '../flags.ts';
import { writeOutput } from '../output-file.ts';

/** outgate first writes what it has queued, and waits some seconds for a slow disk. */
const PATIENCE_MS = 30_000;

interface Flags {
  data: string;
  run: string;
  criteria?: string;
  junit?: string;
  allowPartial?: boolean;
}

type Judge = (supplied?: SuppliedCriteria) => Judgement | Promise<Judgement>;

export function define(command: Command): void {
  command
    .addOption(dataFlag())
    .addOption(runFlag())
    .addOption(flag('--criteria <file>', 'grade by this file and run its commands (default: those fixed for the run)'))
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

/** A sandbox hides the store, so there the outgate around it is asked. */
async function findRun({ data, run }: Flags): Promise<Judge> {
  const proxy = process.env.OUTGATE_CONTROL;
  if (proxy) {
    const current = run === 'latest' ? undefined : (await askCurrentRun(proxy, [])).run;
    if (!current || current.id === run || current.name === run) {
      return async (supplied) => judge(await askCurrentRun(proxy, hostsNamedBy(supplied?.criteria)), supplied);
    }
  }
  const store = new Store(data);
  const id = store.read(run, (reader) => reader.run().id);
  return (supplied) => store.read(id, (reader) => judgeRun(reader, supplied));
}

async function grade(flags: Flags): Promise<Judgement> {
  const judgeBy = await findRun(flags);
  const supplied = flags.criteria === undefined ? undefined : await supplyCriteria(flags.criteria);
  const judgement = await judgeBy(supplied);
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
  // Set first: a reader that closes the pipe early ends the process.
  if (!accepted.some((status) => status === verdict.status)) process.exitCode = 1;
  if (flags.junit !== undefined) writeOutput(flags.junit, renderJunit(judgement, accepted));
  console.log(new Terminal(process.stdout).judgement(judgement, verdict.qualifications).join('\n'));
}
