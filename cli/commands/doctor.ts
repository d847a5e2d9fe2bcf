import type { Command } from 'commander';
import { checkMachine } from '../../sandbox/doctor.ts';

export function define(command: Command): void {
  command.action(async () => {
    // The answer is about the machine, and must not depend on a working folder that this account cannot enter.
    process.chdir('/');
    const results = await checkMachine();
    for (const { status, text, fix } of results) {
      console.log(`${status.padEnd(6)}${text}`);
      if (fix) console.log(`Fix: ${fix}`.replace(/^/gm, ' '.repeat(6)));
    }
    const canSandbox = results.every(({ status }) => status !== 'fail');
    console.log(`\nThis machine ${canSandbox ? 'can' : 'cannot'} sandbox.`);
    if (!canSandbox) process.exitCode = 1;
  });
}
