// Host patterns as criteria match them, and as YAML must spell them.

/** Whether `name`, `*.name` (its subdomains) or `.name` (both) takes in a host. Both are canonical. */
export function coversHost(pattern: string, host: string): boolean {
  if (pattern.startsWith('*.')) return host.endsWith(pattern.slice(1));
  return pattern.startsWith('.') ? `.${host}`.endsWith(pattern) : host === pattern;
}

const READ_AS_WRITTEN = /^(?:\.?[a-z][\w-]*(?:\.[\w-]+)+|localhost|\d+(?:\.\d+){3})(?::\d+)?$/;

/** A host or a rule's pattern. Unquoted, YAML would read `null`, `1e3`, `::1` or `*.a.test` as something else. */
export function yamlHost(host: string): string {
  return READ_AS_WRITTEN.test(host) ? host : JSON.stringify(host);
}
