// What `run` prints when its command has ended. Every run waits for it, so grading is loaded only where there are criteria.

import { lazy } from '../../core/lazy.ts';
import { formatCount, formatList, plural } from '../../core/text/format.ts';
import { printable } from '../../core/text/printable.ts';
import { shellWord } from '../../core/text/shell-word.ts';
import { ORIGINS, type Origin, type Reason } from '../../core/vocabulary.ts';
import type { RunReader } from '../../store/reader.ts';
import { firstModelCallOf, neverLeftStartup } from '../summary/run-info.ts';
import { RunSummary } from '../summary/summary.ts';
import { groupBy, mostFrequent, REFUSED, type TrafficRow } from '../summary/traffic.ts';
import { attempts, formatDestination, NEVER_LEFT_STARTUP } from '../wording.ts';
import { type Screen, Terminal } from './terminal.ts';

const loadReport = lazy(() => import('../report.ts'));

const MOST_HOSTS_NAMED = 3;
const MOST_FINDINGS = 8;

/** The host of such a refusal may well be allowed, so its bare name would mislead. */
const HOW_REFUSED: Partial<Record<Reason, string>> = {
  'address-mismatch': 'at a fallback address',
  'outside-resolver': 'through an outside resolver',
  'sni-mismatch': 'under another TLS name',
  'private-address': 'at a private address',
  request: 'a method or path outside its rule',
  package: 'a package outside its rule',
  'not-inspected': 'could not be inspected',
  malformed: 'in a malformed request',
  limit: 'over a limit',
};
const DEPENDS_ON_PORT: Reason[] = ['port', 'deny-rule'];

/** The most often refused first. */
function refusedDestinations(rows: readonly TrafficRow[], origin: Origin): string[] {
  const label = ({ host, port, reason }: TrafficRow): string => {
    const destination = formatDestination({ host, port: DEPENDS_ON_PORT.includes(reason) ? port : undefined });
    const how = host && HOW_REFUSED[reason];
    return how ? `${destination} (${how})` : destination;
  };
  const own = rows.filter((row) => row.origin === origin);
  return mostFrequent(groupBy(own, label)).map(([first]) => label(first));
}

function trafficLines({ record, totals }: RunSummary, terminal: Terminal): string[] {
  const { rows } = new RunSummary(record, REFUSED);
  if (ORIGINS.every((origin) => attempts(totals[origin]) === 0)) return [];
  const shown = ORIGINS.filter((origin) => origin !== 'unknown' || attempts(totals.unknown) > 0);
  return shown.flatMap((origin) => {
    const { allowed, denied, wouldDeny } = totals[origin];
    const refused = refusedDestinations(rows, origin);
    const counts = `${formatCount(allowed)} allowed, ${formatCount(denied)} refused`;
    const observed = wouldDeny > 0 ? `, ${formatCount(wouldDeny)} would be refused` : '';
    const where = refused.length > 0 ? `: ${formatList(refused, MOST_HOSTS_NAMED)}` : '';
    return terminal.paragraph(counts + observed + where, `  ${origin.padEnd(9)}`, 'bold');
  });
}

function reportCommand(runId: string, dataDir: string | undefined): string {
  return `outgate report --run ${runId}${dataDir === undefined ? '' : ` --data ${printable(shellWord(dataDir))}`}`;
}

/** The reader must stay open until the promise settles. `dataDir` is the store, where it is not the usual one. */
export async function closingSummary(reader: RunReader, screen?: Screen, dataDir?: string): Promise<string> {
  const terminal = new Terminal(screen);
  const run = reader.run();
  const findings = reader.findings();
  const summary = new RunSummary(reader);
  const traffic = trafficLines(summary, terminal);
  const doubts = [
    traffic.length === 0 && 'no traffic seen',
    !run.isolated && 'not isolated, so only what came through the proxy was seen',
    run.state !== 'ended' && 'its record is incomplete',
    run.eventsDropped > 0 && `${plural(run.eventsDropped, 'event')} lost`,
  ].filter(Boolean);
  const lines = [
    ...terminal.paragraph(
      `run ${run.name ?? run.id}${doubts.length > 0 ? `: ${doubts.join('; ')}` : ''}`,
      'outgate: ',
      'bold',
    ),
    ...traffic,
    ...(neverLeftStartup(summary.kinds, firstModelCallOf(reader, run)) ? terminal.paragraph(NEVER_LEFT_STARTUP) : []),
  ];
  if (findings.length > 0) {
    lines.push(terminal.styled('bold', 'Findings'), ...terminal.findings(findings.slice(0, MOST_FINDINGS)));
    if (findings.length > MOST_FINDINGS) lines.push(`  and ${findings.length - MOST_FINDINGS} more`);
  }
  if (run.criteria) {
    const judgement = (await loadReport()).judgeEndedRun(reader.withQuickSeal());
    const { caveat } = judgement.verdict;
    lines.push(...terminal.judgement(judgement, caveat ? [`Note: ${caveat}.`] : []));
  }
  if (traffic.length > 0) lines.push(terminal.styled('dim', `In full: ${reportCommand(run.id, dataDir)}`));
  return `${lines.join('\n')}\n`;
}
