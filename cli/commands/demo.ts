import type { Command } from 'commander';
import { UsageError } from '../../core/errors.ts';
import { type AdminServer, startAdmin } from '../../dashboard/server/admin.ts';
import { startStandIns } from '../../demo/stand-ins.ts';
import { closingSummary } from '../../report/formats/closing-summary.ts';
import { Store } from '../../store/store.ts';
import { type AdminFlags, adminAccess, adminFlags } from '../admin-flags.ts';
import { recordDemoRun } from '../demo-run.ts';
import { dataFlag, flag, unlessDefault } from '../flags.ts';
import { untilStopped } from '../until-stopped.ts';

interface DemoFlags extends AdminFlags {
  data: string;
  processLookup: boolean;
}

export function define(command: Command): void {
  const lookupFlag = flag('--no-process-lookup', 'skip finding the process behind a connection');
  for (const option of [dataFlag(), ...adminFlags(), lookupFlag]) command.addOption(option);
  command.action((flags: DemoFlags) => demo(flags, command.getOptionValueSource('admin') === 'default'));
}

async function demo(flags: DemoFlags, mayMove: boolean): Promise<void> {
  const { data, processLookup } = flags;
  const admin = await openDashboard(flags, mayMove);
  console.log('A scripted stand-in for an agent runtime is going through outgate. Nothing leaves this machine.\n');

  const standIns = await startStandIns();
  // The earlier run gives the dashboard something to compare with.
  await recordDemoRun({ name: 'demo-switched-off', offSwitchesSet: true, data, processLookup }, standIns);
  const run = await recordDemoRun({ name: 'demo', offSwitchesSet: false, data, processLookup }, standIns);
  standIns.close();

  const reader = new Store(data).open(run);
  process.stdout.write(await closingSummary(reader, process.stdout, unlessDefault(data)).finally(() => reader.close()));
  if (!admin) return;
  const stopped = untilStopped();
  console.log(`\nDashboard: ${admin.url}\nCtrl-C stops it.`);
  await stopped;
  await admin.close();
}

/** A `serve` may be holding the usual port, so the demo takes a free one unless it was given one. */
async function openDashboard(flags: DemoFlags, mayMove: boolean): Promise<AdminServer | undefined> {
  const access = adminAccess(flags);
  if (!access) return undefined;
  const options = { ...access, dataDir: flags.data };
  return startAdmin(options).catch((error) => {
    if (!mayMove || !(error instanceof UsageError)) throw error;
    return startAdmin({ ...options, listen: { ...access.listen, port: 0 } });
  });
}
