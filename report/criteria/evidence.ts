import type { Run } from '../../core/run.ts';
import { plural } from '../../core/text/format.ts';
import type { Category, Origin } from '../../core/vocabulary.ts';
import { OTHER_HOSTS } from '../../store/host-budget.ts';
import type { RunReader } from '../../store/reader.ts';
import type { RunInfo, Summary } from '../model.ts';
import { firstModelCallOf, neverLeftStartup, runInfoOf } from '../summary/run-info.ts';
import { distinct, totalsOf } from '../summary/traffic.ts';
import type { CommandResult, Criterion } from './criterion.ts';
import { type FindingEvidence, findingEvidenceOf } from './finding-evidence.ts';
import { parseCriteria } from './load.ts';

/** Each costs a query, and a sandboxed agent may ask. */
const MOST_HOSTS_ASKED_LIVE = 100;

export interface TrafficCount {
  origin: Origin;
  category: Category;
  refused: number;
  bytesSent: number;
}

/** All that grading needs. Plain JSON, since it also travels to a `check` inside the sandbox. */
export interface RunEvidence {
  run: RunInfo;
  fixedCriteria: Run['criteria'];
  commandResults: CommandResult[];
  totals: Summary['totals'];
  traffic: TrafficCount[];
  trafficByHost: { host: string; traffic: TrafficCount[] }[];
  findings: FindingEvidence[];
  firstModelCallAt: string | null;
  neverLeftStartup: boolean;
  /** Why the record of the traffic cannot prove a pass. */
  gaps: string[];
}

export function hostsNamedBy(criteria: readonly Criterion[]): string[] {
  return distinct(criteria.map((criterion) => ('measure' in criterion ? criterion.host : undefined)));
}

function countTraffic(reader: RunReader, host?: string): TrafficCount[] {
  return reader
    .tally({ by: ['origin', 'category', 'verdict'], filter: { host, searchTry: false } })
    .map(({ origin, category, verdict, count, bytesSent }) => ({
      origin,
      category,
      refused: verdict === 'allow' ? 0 : count,
      bytesSent,
    }));
}

/** Counts by host are taken for `hosts`, and for those that the run's own criteria name. */
export function gatherEvidence(reader: RunReader, hosts: readonly string[] = []): RunEvidence {
  const run = reader.run();
  const fixed = run.criteria ? parseCriteria(run.criteria.text, run.criteria.file).criteria : [];
  const asked = distinct([...hosts, ...hostsNamedBy(fixed)]);
  // After a flood only single events know every host, and retention may have removed some of those.
  const hostsAreLost =
    run.eventsTrimmed > 0 && reader.tally({ by: ['host'] }).some(({ host }) => host.startsWith(OTHER_HOSTS));
  const traffic = countTraffic(reader);
  const firstModelCallAt = firstModelCallOf(reader, run);
  return {
    run: runInfoOf(run),
    fixedCriteria: run.criteria,
    commandResults: run.commandResults ?? [],
    totals: totalsOf(reader.tally({ by: ['origin', 'verdict'], filter: { searchTry: false } })),
    traffic,
    trafficByHost: hostsAreLost ? [] : asked.map((host) => ({ host, traffic: countTraffic(reader, host) })),
    findings: findingEvidenceOf(reader),
    firstModelCallAt,
    neverLeftStartup: neverLeftStartup(reader, firstModelCallAt),
    gaps: [
      run.eventsDropped > 0 && `the store lost ${plural(run.eventsDropped, 'event')}`,
      run.state === 'interrupted' && 'the run was interrupted before its record was closed',
      traffic.length === 0 && 'no traffic was seen at all',
    ].filter((gap) => gap !== false),
  };
}

/** The answer to `GET http://outgate.invalid/run?host=…`. */
export function liveEvidence(reader: RunReader, hosts: readonly string[]): RunEvidence {
  return gatherEvidence(reader, hosts.slice(0, MOST_HOSTS_ASKED_LIVE));
}
