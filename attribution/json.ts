// Reads JSON of any shape without throwing. What a runtime or a model sends is never trusted to match its format.

/** Enough for any name or id, and small beside an event's other fields. */
const MAX_NAME_LENGTH = 128;

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function fieldsOf(value: unknown): Record<string, unknown> {
  return typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : {};
}

export function itemsOf(value: unknown): Record<string, unknown>[] {
  return Array.isArray(value) ? value.map(fieldsOf) : [];
}

export function nameIn(value: unknown, maxLength = MAX_NAME_LENGTH): string | undefined {
  if (typeof value !== 'string' && typeof value !== 'number') return undefined;
  // A slice of a string keeps the whole alive, and the whole may be megabytes.
  return structuredClone(String(value).slice(0, maxLength)) || undefined;
}

/** The sum of those values that are counts, or nothing where none is. */
export function countIn(...values: unknown[]): number | undefined {
  const counts = values.filter((value): value is number => Number.isSafeInteger(value) && (value as number) >= 0);
  return counts.length > 0 ? counts.reduce((sum, count) => sum + count) : undefined;
}
