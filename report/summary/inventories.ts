// What a run's traffic shows besides its destinations: packages, secrets, approvals, and what outgate did not read.
import type { Filter } from '../../store/filter.ts';
import type { Tally } from '../../store/tally.ts';
import type { Inventories } from '../model/traffic.ts';
import {
  COUNTED,
  countsOf,
  distinct,
  type Group,
  groupBy,
  isUnread,
  LET_THROUGH,
  mostFrequent,
  type RunRecord,
  spanOf,
  sum,
  UNREAD_DIMENSIONS,
} from './traffic.ts';

const hostsOf = (rows: Group<Tally<'host'>>): string[] => distinct(rows.map(({ host }) => host));

function notInspected(record: RunRecord, filter: Filter): Inventories['notInspected'] {
  const rows = record
    .tally({ by: ['host', 'port', 'origin', ...UNREAD_DIMENSIONS], filter: { ...LET_THROUGH, ...filter } })
    .filter(isUnread);
  return mostFrequent(groupBy(rows, (row) => `${row.origin} ${row.inspection} ${row.port} ${row.host}`)).map(
    (group) => {
      const [{ host, port = null, origin, inspection = 'off' }] = group;
      const cause = inspection === 'inspected' ? 'off' : inspection;
      return { host, port, origin, cause, ...spanOf(group), bytesSent: sum(group, 'bytesSent') };
    },
  );
}

function packages(record: RunRecord, filter: Filter): Inventories['packages'] {
  const rows = record
    .tally({ by: ['package', 'origin', 'verdict'], filter: { ...filter, hasPackage: true }, order: 'first' })
    .flatMap(({ package: named, ...row }) => (named ? { ...row, ...named } : []));
  return groupBy(rows, ({ origin, ecosystem, name }) => `${origin} ${ecosystem} ${name}`).map((group) => {
    const [{ ecosystem, name, origin }] = group;
    const versions = distinct(group.map(({ version }) => version));
    return { ecosystem, name, versions, origin, ...spanOf(group), ...countsOf(group) };
  });
}

function secrets(record: RunRecord, filter: Filter): Inventories['secrets'] {
  const rows = record
    .tally({
      by: ['secret', 'secretMisuse', 'host', 'origin', 'verdict'],
      filter: { ...filter, hasSecret: true },
      order: 'first',
    })
    .flatMap(({ secret, ...row }) => {
      const wasSent = row.verdict !== 'deny' && !row.secretMisuse;
      return secret === undefined ? [] : { ...row, secret, wasSent };
    });
  return groupBy(rows, ({ secret, origin, wasSent }) => `${origin} ${wasSent} ${secret}`).map((group) => {
    const [{ secret, origin, wasSent }] = group;
    return { name: secret, origin, wasSent, hosts: hostsOf(group), ...spanOf(group) };
  });
}

/** A step's approvals are listed too, since they opened the host for the rest of the run. */
function approvals(record: RunRecord, filter: Filter): Inventories['approvals'] {
  const rows = record.tally({
    by: ['host', 'port', 'origin', 'reason'],
    filter: { ...filter, inStep: undefined, reason: ['approved', 'declined'] },
    order: 'first',
  });
  return rows.map((row) => {
    const { host, port = null, origin, reason } = row;
    return { host, port, origin, approved: reason === 'approved', ...spanOf([row]) };
  });
}

function stepTraffic(record: RunRecord, filter: Filter): Inventories['stepTraffic'] {
  const rows = record.tally({ by: ['step', 'verdict', 'host'], filter: { ...filter, inStep: true }, order: 'first' });
  return groupBy(rows, ({ step }) => step).map((group) => ({
    step: group[0].step ?? '',
    ...spanOf(group),
    ...countsOf(group),
    hosts: hostsOf(group),
    refusedHosts: distinct(group.filter(({ verdict }) => verdict !== 'allow').map(({ host }) => host)),
  }));
}

export function inventoriesOf(record: RunRecord, filter: Filter = {}): Inventories {
  const counted = { ...filter, ...COUNTED };
  return {
    notInspected: notInspected(record, counted),
    packages: packages(record, counted),
    secrets: secrets(record, counted),
    approvals: approvals(record, counted),
    stepTraffic: stepTraffic(record, counted),
  };
}
