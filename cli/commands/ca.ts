import type { Command } from 'commander';
import { type AuthorityFlags, caFileFlag, storedAuthority } from '../engine/stored-authority.ts';
import { dataFlag } from '../flags.ts';
import { liveService } from '../serve/live-service.ts';

export function define(command: Command): void {
  command.addOption(dataFlag()).addOption(caFileFlag());
  command.action(async (flags: AuthorityFlags) => {
    const caFile = flags.caFile ?? liveService(flags.data)?.authorityFile;
    process.stdout.write((await storedAuthority({ ...flags, caFile })).certificate);
  });
}
