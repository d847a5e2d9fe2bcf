/** Milliseconds since the epoch. */
export interface Range {
  from: number;
  to: number;
}

/** Events are timed to the millisecond, so there is nothing more to see in less than this. */
const SHORTEST_MS = 10;
const UNITS_IN_A_RANGE = 30;

export function rangeOf({ from, to }: { from: string; to: string }): Range {
  return { from: Date.parse(from), to: Date.parse(to) };
}

/** `range` scaled about its middle and moved by a share of its length, kept within `whole`. */
export function adjusted(range: Range, whole: Range, { scale = 1, shift = 0 }): Range {
  const length = Math.min(whole.to - whole.from, Math.max(SHORTEST_MS, (range.to - range.from) * scale));
  const middle = (range.from + range.to) / 2 + shift * length;
  const from = Math.max(whole.from, Math.min(whole.to - length, middle - length / 2));
  return { from, to: from + length };
}

/** Widens a long range to whole minutes or seconds, for which the store has sums ready. */
export function roundedEnds({ from, to }: Range): number[] {
  const unit = [60_000, 1000].find((ms) => to - from >= UNITS_IN_A_RANGE * ms) ?? 1;
  return [Math.floor(from / unit) * unit, Math.ceil(to / unit) * unit];
}
