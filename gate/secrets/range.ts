import type { Transform } from 'node:stream';
import { type Convert, streamOf } from './replacer.ts';

const ONE_RANGE = /^bytes=(\d{0,15})-(\d{0,15})$/i;
const CONTENT_RANGE = /^bytes (\d+)-(\d+)\/(\d+|\*)$/i;

/** The part of a wider reply that the client asked for. */
export interface Excerpt {
  status: 206 | 416;
  contentRange: string;
  offset: number;
  length: number;
}

/**
 * A client could fetch an echo a few bytes at a time, with no reply holding the whole secret. So the server is asked
 * for a margin on each side of the client's range, which is searched with it and then cut off.
 */
export class WidenedRange {
  /** The `Range` to send. */
  readonly field: string;
  readonly #first: number | undefined;
  readonly #last: number | undefined;
  readonly #margin: number;

  /** Returns nothing for anything but one range of bytes. A server is free to ignore such a field, and so is outgate. */
  static of(field: string | undefined, margin: number): WidenedRange | undefined {
    const [first, last] = (ONE_RANGE.exec(field ?? '') ?? []).slice(1).map((text) => (text ? Number(text) : undefined));
    const isValid = first === undefined ? last !== undefined : first <= (last ?? first);
    return isValid ? new WidenedRange(first, last, margin) : undefined;
  }

  /** With no `first`, the range is the `last` so many bytes. */
  private constructor(first: number | undefined, last: number | undefined, margin: number) {
    this.#first = first;
    this.#last = last;
    this.#margin = margin;
    this.field = `bytes=${first === undefined ? '' : Math.max(0, first - margin)}-${last === undefined ? '' : last + margin}`;
  }

  /** A server may send less than was asked for. The margins are kept even then, except at the ends of the resource. */
  excerptOf(contentRange: string | undefined): Excerpt {
    const [, startText, endText, total = '*'] = CONTENT_RANGE.exec(contentRange ?? '') ?? [];
    const [start, end] = [Number(startText), Number(endText)];
    const [wantedFirst, wantedLast] =
      this.#first === undefined ? [end + 1 - (this.#last ?? 0), end] : [this.#first, this.#last ?? end];
    const first = Math.max(wantedFirst, start === 0 ? 0 : start + this.#margin);
    const last = Math.min(wantedLast, end + 1 === Number(total) ? end : end - this.#margin);
    return first <= last
      ? {
          status: 206,
          contentRange: `bytes ${first}-${last}/${total}`,
          offset: first - start,
          length: last - first + 1,
        }
      : { status: 416, contentRange: `bytes */${total}`, offset: 0, length: 0 };
  }
}

/** Converts a body, and lets only the excerpt of the result through. */
export function excerptStream({ offset, length }: Excerpt, convert: Convert): Transform {
  let position = 0;
  return streamOf((chunk, isLast) => {
    const converted = convert(chunk, isLast);
    const start = offset - position;
    position += converted.length;
    return converted.subarray(Math.max(0, start), Math.max(0, start + length));
  });
}
