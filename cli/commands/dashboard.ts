import type { Command } from 'commander';
import { UsageError } from '../../core/errors.ts';
import { approvalLink, startAdmin } from '../../dashboard/server/admin.ts';
import { readApprovalSecret } from '../../gate/approvals/client.ts';
import { Store } from '../../store/store.ts';
import { type AdminFlags, adminAccess, adminFlags } from '../admin-flags.ts';
import { dataFlag, runFlag } from '../flags.ts';
import { untilStopped } from '../until-stopped.ts';

export function define(command: Command): void {
  for (const option of [dataFlag(), runFlag(), ...adminFlags()]) command.addOption(option);
  command.action(async (flags: AdminFlags & { data: string; run: string }) => {
    const access = adminAccess(flags);
    if (!access) throw new UsageError('the dashboard needs an address. Write --admin 127.0.0.1:3129.');
    const query = flags.run === 'latest' ? '' : `?run=${new Store(flags.data).read(flags.run, ({ file }) => file.id)}`;
    const admin = await startAdmin({ ...access, dataDir: flags.data });
    const stopped = untilStopped();
    const link = approvalLink(admin.url + query, process.stdout.isTTY ? readApprovalSecret(flags.data) : undefined);
    console.log(`Dashboard: ${link}\nIt shows the runs in ${flags.data}. Ctrl-C stops it.`);
    await stopped;
    await admin.close();
  });
}
