import { Command, CommanderError } from 'commander';
import { vi } from 'vitest';
import { UsageError } from '../../core/errors.ts';

/** Runs a command in this process, which is many times quicker than starting the CLI. Calls must not overlap. */
export async function inProcess(name: string, ...args: string[]) {
  const outcome = { code: 0, stdout: '', stderr: '' };
  const printTo = (stream: 'stdout' | 'stderr', end: string) => (text) => {
    outcome[stream] += text + end;
    return true;
  };
  const spies = [
    vi.spyOn(process.stdout, 'write').mockImplementation(printTo('stdout', '')),
    vi.spyOn(console, 'log').mockImplementation(printTo('stdout', '\n')),
    vi.spyOn(console, 'error').mockImplementation(printTo('stderr', '\n')),
  ];
  const command = new Command().exitOverride().configureOutput({ writeErr() {} });
  try {
    (await import(`../../cli/commands/${name}.ts`)).define(command);
    await command.parseAsync(args, { from: 'user' });
    return { ...outcome, code: process.exitCode ?? 0 };
  } catch (error) {
    if (!(error instanceof UsageError || error instanceof CommanderError)) throw error;
    return { ...outcome, code: 2, stderr: outcome.stderr + error.message };
  } finally {
    process.exitCode = undefined;
    for (const spy of spies) spy.mockRestore();
  }
}
