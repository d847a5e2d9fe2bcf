import { z } from 'zod';
import { UsageError } from '../../../core/errors.ts';
import { CATEGORIES, CHANNELS, ENDINGS, ORIGINS, REASONS, VERDICTS } from '../../../core/vocabulary.ts';

const MAX_EVENTS_PER_PAGE = 1000;
const MAX_SEARCH_LENGTH = 500;
/** Each value is a term of one SQL condition, and SQLite limits how deep those may nest. */
const MAX_LIST_LENGTH = 200;

const listOf = <Item>(item: z.ZodType<Item, string>) =>
  z
    .string()
    .transform((text) => text.split(','))
    .pipe(z.array(item).max(MAX_LIST_LENGTH));

const wholeNumber = z
  .string()
  .regex(/^\d{1,15}$/, 'expected a whole number')
  .transform(Number);

const time = z.iso
  .datetime({ offset: true, error: 'expected a time such as 2026-03-01T12:00:00Z' })
  .transform(Date.parse);

export const NO_PARAMETERS = z.strictObject({});
export const RUN_LIST_PARAMETERS = z.strictObject({ include: z.string().optional() });
export const DIFF_PARAMETERS = z.strictObject({ base: z.string('expected the run to compare with') });

export const FILTER_PARAMETERS = z
  .strictObject({
    from: time,
    to: time,
    verdict: listOf(z.enum(VERDICTS)),
    origin: listOf(z.enum(ORIGINS)),
    reason: listOf(z.enum(REASONS)),
    category: listOf(z.enum(CATEGORIES)),
    channel: listOf(z.enum(CHANNELS)),
    ended: listOf(z.enum(ENDINGS)),
    host: listOf(z.string().trim().toLowerCase()),
    port: listOf(wholeNumber),
    pid: wholeNumber,
    searchTry: z.stringbool(),
    search: z.string().trim().max(MAX_SEARCH_LENGTH),
  })
  .partial();

export const EVENT_PAGE_PARAMETERS = FILTER_PARAMETERS.extend({
  before: wholeNumber.optional(),
  after: wholeNumber.optional(),
  order: z.enum(['newest', 'oldest']).default('newest'),
  limit: wholeNumber.pipe(z.number().min(1).max(MAX_EVENTS_PER_PAGE)).default(100),
});

/** A misspelt filter is an error, since ignoring it would answer another question than the one asked. */
export function readParameters<Values>(schema: z.ZodType<Values>, query: unknown): Values {
  const { data, error } = schema.safeParse(query);
  if (!error) return data;
  const faults = error.issues.map(({ path: [name], message }) => (name ? `${String(name)}: ${message}` : message));
  throw new UsageError(`The address has a bad parameter. ${faults.join('; ')}.`);
}
