/** Whether `name`, `*.name` (its subdomains) or `.name` (both) takes in a host. Both are canonical. */
export function coversHost(pattern: string, host: string): boolean {
  if (pattern.startsWith('*.')) return host.endsWith(pattern.slice(1));
  return pattern.startsWith('.') ? `.${host}`.endsWith(pattern) : host === pattern;
}
