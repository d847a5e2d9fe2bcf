import { ORIGINS, type Origin } from '../../../core/vocabulary.ts';
import type { Timeline } from '../../../report/model/traffic.ts';
import { refused } from '../../../report/wording.ts';

/** Each origin has a lane of its own, so that position tells them apart as well as colour. */
export interface Lane {
  name: Origin | 'allowed';
  counts: number[];
  /** The count that fills the lane. */
  peak: number;
}

export function lanesOf({ buckets }: Timeline): Lane[] {
  const refusals = ORIGINS.map((name) => ({ name, counts: buckets.map((bucket) => refused(bucket[name])) }));
  const peak = Math.max(1, ...refusals.flatMap(({ counts }) => counts));
  // Allowed traffic is context. On the refusals' scale it would flatten them.
  const allowed = buckets.map((bucket) => ORIGINS.reduce((sum, origin) => sum + bucket[origin].allowed, 0));
  return [
    ...refusals.map((lane) => ({ ...lane, peak })),
    { name: 'allowed', counts: allowed, peak: Math.max(1, ...allowed) },
  ];
}
