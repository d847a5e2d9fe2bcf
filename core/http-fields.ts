// Fields are header names and values in turn, in their own order and case.

/** The first value of a header. `name` is in lower case. */
export function fieldValue(fields: readonly string[], name: string): string | undefined {
  for (let index = 0; index < fields.length; index += 2) {
    const candidate = fields[index] as string;
    if (candidate.length === name.length && candidate.toLowerCase() === name) return fields[index + 1];
  }
  return undefined;
}

export function withoutFields(fields: readonly string[], names: readonly string[]): string[] {
  return fields.filter((_, index) => !names.includes((fields[index - (index % 2)] as string).toLowerCase()));
}
