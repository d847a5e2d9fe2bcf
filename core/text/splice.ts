/** The text from `start` up to `end` is replaced. */
export interface Splice {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

/** The last goes first, so that every offset still refers to the original. */
export function applySplices(text: string, splices: readonly Splice[]): string {
  return splices
    .toSorted((a, b) => a.start - b.start)
    .reduceRight((edited, { start, end, text }) => edited.slice(0, start) + text + edited.slice(end), text);
}
