import { shellWord } from '../../core/text/shell-word.ts';

export const DEFAULT_PROXY = '127.0.0.1:3128';

/** Both spellings, as curl reads only `http_proxy` and others only the capitals. An inherited NO_PROXY would be a way round. */
export function proxyExports(url: string): string[] {
  const direct = 'localhost,127.0.0.1';
  return [
    exportLine({ HTTPS_PROXY: url, https_proxy: url }),
    exportLine({ HTTP_PROXY: url, http_proxy: url }),
    exportLine({ NO_PROXY: direct, no_proxy: direct, NODE_USE_ENV_PROXY: '1' }),
  ];
}

/** A line for a POSIX shell. */
export function exportLine(variables: Record<string, string>): string {
  const assignments = Object.entries(variables).map(([name, value]) => `${name}=${shellWord(value)}`);
  return `export ${assignments.join(' ')}`;
}
