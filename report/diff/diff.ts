// What changed between two runs, and which of it a reviewer would call a change for the worse.
import type { Finding, Severity } from '../../core/finding.ts';
import { capitalized, formatList, plural } from '../../core/text/format.ts';
import type { RunReader } from '../../store/reader.ts';
import { gatherEvidence } from '../criteria/evidence.ts';
import { gapsIn, sealGap } from '../criteria/gaps.ts';
import { judge } from '../criteria/judge.ts';
import type { FindingChange, RunDiff } from '../model/comparison.ts';
import { RunSummary } from '../summary/summary.ts';
import { distinct, groupBy } from '../summary/traffic.ts';
import { compareCriteria, criteriaRegressions, isWorse } from './criteria.ts';
import { compareDestinations, hasNewOrigin, isFolded, sightingsOf } from './destinations.ts';
import { compareRequests, gained } from './requests.ts';

const SEVERITIES: Severity[] = ['low', 'medium', 'high'];

type Side = ReturnType<typeof readSide>;

function readSide(reader: RunReader) {
  const evidence = gatherEvidence(new RunSummary(reader));
  const hasUnread = evidence.traffic.some(({ isUnread }) => isUnread);
  return {
    ...judge(evidence),
    file: evidence.fixedCriteria,
    hasUnread,
    gaps: gapsIn(evidence),
    isTrusted: !sealGap(evidence),
    sightings: sightingsOf(reader),
    findings: reader.findings(),
  };
}

function additionsTo({ before, after }: FindingChange): string[] {
  const isMoreSevere = SEVERITIES.indexOf(after.severity) > SEVERITIES.indexOf(before.severity);
  return [
    ...gained(before.packages, after.packages),
    ...gained(before.hosts, after.hosts),
    ...(isMoreSevere ? [`${after.severity} severity`] : []),
  ];
}

function compareFindings(earlier: Finding[], later: Finding[]): RunDiff['findings'] {
  const withKeyOf = (finding: Finding, others: Finding[]) => others.find(({ key }) => key === finding.key);
  const lost = earlier.filter((finding) => !withKeyOf(finding, later));
  const ofOtherOrigin = (after: Finding) =>
    lost.find(
      ({ kind, origin, hosts }) =>
        kind === after.kind && origin !== after.origin && hosts.some((host) => after.hosts.includes(host)),
    );
  const pairs = later.flatMap((after) => {
    const before = withKeyOf(after, earlier) ?? ofOtherOrigin(after);
    return before ? { before, after } : [];
  });
  return {
    new: later.filter((finding) => !pairs.some(({ after }) => after === finding)),
    gone: lost.filter((finding) => !pairs.some(({ before }) => before === finding)),
    originChanged: pairs.filter(({ before, after }) => before.origin !== after.origin),
    grown: pairs.map((pair) => ({ ...pair, added: additionsTo(pair) })).filter(({ added }) => added.length > 0),
  };
}

/** What keeps a run from showing all of its behaviour, as clauses. */
function weaknessesOf({ run, gaps, sightings, hasUnread }: Side): string[] {
  return [
    ...gaps.map(({ text }) => text),
    sightings.length === 0 && 'no traffic was seen at all',
    !run.isolated && 'only what came through the proxy was seen',
    hasUnread && 'some connections were not inspected',
    run.mode === 'observe' && 'the policy was not enforced',
  ].filter((clause) => clause !== false);
}

/** A weakness that both runs share is no change. A hole in the later record always counts: it may hide anything. */
function weaknessesGained(before: Side, after: Side): string[] {
  const shared = weaknessesOf(before);
  return distinct([
    ...after.gaps.filter(({ kind }) => kind === 'record').map(({ text }) => text),
    ...weaknessesOf(after).filter((clause) => !shared.includes(clause)),
    after.sightings.some(isFolded) ? 'there were more hosts than can be compared' : undefined,
  ]);
}

function cautionsOn(sides: Side[], except: string[]): string[] {
  const all = sides.flatMap((side) =>
    [...weaknessesOf(side), ...(side.verdict.soFar ? ['the run has not ended'] : [])].map((clause) => ({
      side,
      clause,
    })),
  );
  return groupBy(all, ({ clause }) => clause)
    .filter(([{ clause }]) => !except.includes(clause))
    .map((alike) => {
      const [{ side, clause }] = alike;
      const inBoth = alike.some((other) => other.side !== side);
      return `In ${inBoth ? 'both runs' : `run ${side.run.name ?? side.run.id}`}, ${clause}.`;
    });
}

export function diffRuns(earlier: RunReader, later: RunReader): RunDiff {
  const [before, after] = [readSide(earlier), readSide(later)];
  const criteria = compareCriteria(before, after);
  const destinations = compareDestinations(before.sightings, after.sightings);
  const findings = compareFindings(before.findings, after.findings);
  const { isIncomplete, ...requests } = compareRequests(earlier, later);
  const weaknesses = weaknessesGained(before, after);

  const counted = (items: unknown[], noun: string, one: string, many = one) =>
    items.length > 0 && `${plural(items.length, noun)} ${items.length === 1 ? one : many}`;
  const reassigned = findings.originChanged.filter((change) => change.before.origin !== 'unknown');
  const regressions = [
    // A destination that was added to the earlier record would not show as new.
    !before.isTrusted && 'the earlier run was altered or has lost its seal, so it is no baseline',
    weaknesses.length > 0 && `in the later run, ${formatList(weaknesses)}`,
    isIncomplete && 'some requests cannot be compared: there were too many, or retention removed them',
    isWorse(before.verdict.status, after.verdict.status) &&
      `the verdict went from ${before.verdict.status} to ${after.verdict.status}`,
    ...criteriaRegressions(criteria, before, after),
    counted(destinations.new, 'destination', 'is new', 'are new'),
    counted(destinations.nowAllowed, 'refused destination', 'is now let through', 'are now let through'),
    counted(destinations.originChanged.filter(hasNewOrigin), 'destination', 'gained an origin'),
    counted(destinations.sentMore, 'destination', 'received far more data'),
    counted(requests.nowAllowed, 'refused request', 'is now let through', 'are now let through'),
    counted(requests.newPackages, 'package', 'is new', 'are new'),
    counted(requests.newSecretUses, 'secret', 'went toward a new host'),
    counted(findings.new, 'finding', 'is new', 'are new'),
    counted(findings.grown, 'finding', 'grew'),
    counted(reassigned, 'finding', 'changed origin'),
  ].flatMap((clause) => (clause ? `${capitalized(clause)}.` : []));

  return {
    before: before.run,
    after: after.run,
    verdicts: { before: before.verdict, after: after.verdict },
    criteria,
    destinations,
    findings,
    requests,
    regressions,
    foundNew: regressions.length > 0,
    cautions: cautionsOn([before, after], weaknesses),
  };
}
