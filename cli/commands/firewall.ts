import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import type { Command } from 'commander';
import { type Endpoint, formatAuthority, isLoopback, reachedLocally } from '../../core/endpoint.ts';
import { UsageError } from '../../core/errors.ts';
import { printable } from '../../core/text/printable.ts';
import { firewallRules, firewallTable, removalRules, subordinateIds } from '../../sandbox/network/firewall.ts';
import { findProgram, SandboxError } from '../../sandbox/requirements.ts';
import { flag, listenerFlag } from '../flags.ts';

interface Flags {
  user: string;
  dns: Endpoint | false;
}

/** The kernel reserves the largest 32-bit id to mean "no user". */
const LAST_UID = 2 ** 32 - 2;
const SUBORDINATE_IDS = '/etc/subuid';

function uidOf(user: string): number {
  const digits = /^\d+$/.test(user) ? user : spawnSync('id', ['-u', '--', user], { encoding: 'utf8' }).stdout?.trim();
  if (!digits || Number(digits) > LAST_UID) {
    throw new UsageError(`There is no account "${printable(user)}". Give an existing name, or a number.`);
  }
  return Number(digits);
}

function rulesFor({ user, dns }: Flags): string {
  const uid = uidOf(user);
  if (uid === 0) {
    throw new UsageError('Pinning root would cut this machine off, and root could undo it. Give the agent an account.');
  }
  const stub = dns && reachedLocally(dns);
  if (!stub || stub.port === 0 || !isLoopback(stub.address)) {
    const given = stub ? formatAuthority(stub.address, stub.port) : 'off';
    throw new UsageError(`--dns is ${given}. Give the port on loopback where \`serve\` resolves: 127.0.0.1:5300.`);
  }
  const name = spawnSync('id', ['-nu', '--', String(uid)], { encoding: 'utf8' }).stdout?.trim();
  const subuid = existsSync(SUBORDINATE_IDS) ? readFileSync(SUBORDINATE_IDS, 'utf8') : '';
  return firewallRules(uid, subordinateIds(subuid, [String(uid), name]), stub);
}

function load(rules: string): void {
  let nft: string;
  try {
    nft = findProgram('nft');
  } catch (error) {
    throw error instanceof SandboxError ? new UsageError(`${error.message}. Fix: ${error.fix}`) : error;
  }
  const { status, stderr } = spawnSync(nft, [rules], { encoding: 'utf8' });
  if (status === 0) return;
  const cause = /not permitted/.test(stderr) ? 'that needs root (CAP_NET_ADMIN). Use sudo.' : `nft says:\n${stderr}`;
  throw new UsageError(`The rules were left as they were: ${cause}`);
}

export function define(command: Command): void {
  const action = (name: string, description: string): Command =>
    command
      .command(name)
      .description(description)
      .addOption(flag('--user <name>', "the agent's account, by name or number").makeOptionMandatory());
  const stubFlag = () => listenerFlag('--dns', 'where the stub resolver of `serve` listens', '127.0.0.1:5300');

  action('print', 'Print the rules, as a file for nft')
    .addOption(stubFlag())
    .action((flags: Flags) => void process.stdout.write(rulesFor(flags)));

  action('apply', "Load the rules, in place of the account's earlier ones")
    .addOption(stubFlag())
    .action((flags: Flags) => {
      load(rulesFor(flags));
      console.log(`${printable(flags.user)} can now reach only loopback (table ${firewallTable(uidOf(flags.user))}).`);
    });

  action('remove', "Remove the account's rules").action(({ user }: Flags) => {
    load(removalRules(uidOf(user)));
    console.log(`${printable(user)} is no longer pinned to outgate.`);
  });
}
