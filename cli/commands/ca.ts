import type { Command } from 'commander';
import { type AuthorityFlags, caFileFlag, storedAuthority } from '../engine/stored-authority.ts';
import { dataFlag } from '../flags.ts';

export function define(command: Command): void {
  command.addOption(dataFlag()).addOption(caFileFlag());
  command.action(async (flags: AuthorityFlags) => {
    process.stdout.write((await storedAuthority(flags)).certificate);
  });
}
