import { printable } from '../core/text/printable.ts';

/** What a shell says and returns for a command that it cannot start. */
export function startFailure(program: string, code: string | undefined): { message: string; code: number } {
  const cause = { ENOENT: 'command not found', EACCES: 'permission denied' }[code ?? ''] ?? `cannot be run (${code})`;
  return { message: `outgate: ${printable(program)}: ${cause}\n`, code: code === 'ENOENT' ? 127 : 126 };
}
