import { writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import { loadProfile } from '../../attribution/profiles/load.ts';
import type { Profile } from '../../attribution/profiles/profile.ts';
import { errorCode, errorMessage, UsageError } from '../../core/errors.ts';
import { printable } from '../../core/text/printable.ts';
import { DEFAULT_POLICY_FILE } from '../../policy/load.ts';
import { flag, profileFlag } from '../flags.ts';
import { starterPolicy } from '../starter-policy.ts';

export function define(command: Command): void {
  command
    .addOption(flag('--policy <file>', 'the file to write').default(DEFAULT_POLICY_FILE))
    .addOption(profileFlag())
    .action(init);
}

function init(flags: { policy: string; profile?: string }): void {
  const profile = flags.profile === undefined ? undefined : loadProfile(flags.profile);
  create(flags.policy, starterPolicy(profile));
  const policyFlag = flags.policy === DEFAULT_POLICY_FILE ? '' : ` --policy ${flags.policy}`;
  const lines = [
    `Wrote ${flags.policy}${profile ? ` for ${profile.title}` : ''}. List what the agent needs there, then:`,
    '',
    `  outgate lint${policyFlag}`,
    `  outgate run${policyFlag} -- ${profile?.programs[0] ?? 'COMMAND'}`,
    ...(profile ? hookAdvice(profile) : []),
  ];
  console.log(lines.map(printable).join('\n'));
}

function create(path: string, text: string): void {
  try {
    writeFileSync(path, text, { flag: 'wx' });
  } catch (error) {
    if (errorCode(error) !== 'EEXIST') throw new UsageError(`Cannot write ${path}: ${errorMessage(error)}`);
    throw new UsageError(`${path} already exists, and init never overwrites. Move it, or name another with --policy.`);
  }
}

function hookAdvice({ hooks }: Profile): string[] {
  if (!hooks) return [];
  return [
    '',
    `To tie each event to the tool call behind it, add this to ${hooks.file}:`,
    '',
    ...hooks.lines.trimEnd().split('\n'),
    ...(hooks.note ? ['', hooks.note] : []),
  ];
}
