import { z } from 'zod';
import { UsageError } from '../../../core/errors.ts';
import { CATEGORIES, CHANNELS, ENDINGS, ORIGINS, REASONS, VERDICTS } from '../../../core/vocabulary.ts';
import type { Query } from './query.ts';

const MAX_PAGE_SIZE = 1000;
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

const search = z.string().trim().max(MAX_SEARCH_LENGTH);

const filter = z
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
    status: listOf(wholeNumber),
    turn: z.string(),
    secret: z.string(),
    step: z.string(),
    unanswered: z.stringbool(),
    pid: wholeNumber,
    inStep: z.stringbool(),
    searchTry: z.stringbool(),
    search,
    client: z.string(),
  })
  .partial();

const period = filter.pick({ from: true, to: true });
const pageSize = wholeNumber.pipe(z.number().min(1).max(MAX_PAGE_SIZE));

export const PARAMETERS = {
  none: z.strictObject({}),
  status: z.strictObject({ run: z.string().optional() }),
  runs: z.strictObject({
    search: search.default(''),
    skip: wholeNumber.default(0),
    limit: pageSize.default(200),
    include: z.string().optional(),
  }),
  pair: z.strictObject({ base: z.string('expected the run to compare with') }),
  filter,
  period,
  conversation: z.strictObject({ skip: wholeNumber.default(0), limit: pageSize.default(10) }),
  requests: filter.extend({ limit: wholeNumber.pipe(z.number().min(1)).default(100) }),
  overview: period.extend({ limit: wholeNumber.default(250) }),
  refusal: period.extend({ key: z.string('expected the key of a refusal') }),
  event: z.strictObject({ private: z.stringbool(), anyRequest: z.stringbool() }).partial(),
  events: filter.extend({
    before: wholeNumber.optional(),
    after: wholeNumber.optional(),
    order: z.enum(['newest', 'oldest']).default('newest'),
    limit: pageSize.default(100),
  }),
};

export type ParametersOf<Name extends keyof typeof PARAMETERS> = z.output<(typeof PARAMETERS)[Name]>;

/** The parameters are well formed, but the run has no such event or refusal. */
export class NotFound extends UsageError {}

/** A misspelt filter is an error, because ignoring it would give the result of a different query. */
export function readParameters<Values>(schema: z.ZodType<Values>, { parameters }: Query): Values {
  const { data, error } = schema.safeParse(parameters);
  if (!error) return data;
  const faults = error.issues.map(({ path: [name], message }) => (name ? `${String(name)}: ${message}` : message));
  throw new UsageError(`The URL has a bad parameter. ${faults.join('; ')}.`);
}
