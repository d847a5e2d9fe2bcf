import type { Command } from 'commander';
import { UsageError } from '../../core/errors.ts';
import { formatProblem, InvalidFileError } from '../../policy/files/problem.ts';
import { type Diagnostic, lintPolicy } from '../../policy/lint/lint.ts';
import { DEFAULT_POLICY_FILE, type LoadOptions, loadPolicy } from '../../policy/load.ts';
import { flag, type PolicyFlags, policyFlags } from '../flags.ts';

export function define(command: Command): void {
  command.argument('[file]', 'the policy, in place of --policy');
  for (const option of policyFlags()) command.addOption(option);
  command.addOption(flag('--strict', 'exit 1 on warnings too')).action(lint);
}

async function lint(file: string | undefined, flags: PolicyFlags & { strict?: boolean }): Promise<void> {
  const diagnostics = await diagnosticsOn({ ...flags, policy: file ?? flags.policy, withoutSecrets: true });
  for (const diagnostic of diagnostics)
    console.log(formatProblem({ ...diagnostic, message: `${diagnostic.level}: ${diagnostic.message}` }));
  const count = (level: Diagnostic['level']) => diagnostics.filter((diagnostic) => diagnostic.level === level).length;
  const counts = (['error', 'warning', 'note'] as const)
    .filter(count)
    .map((level) => `${count(level)} ${level}${count(level) === 1 ? '' : 's'}`);
  console.log(
    [count('error') ? 'The policy is not usable' : 'The policy is valid', counts.join(', ')]
      .filter(Boolean)
      .join(': ')
      .concat('.'),
  );
  if (count('error') || (flags.strict && count('warning'))) process.exitCode = 1;
}

async function diagnosticsOn(options: LoadOptions): Promise<Diagnostic[]> {
  try {
    const loaded = await loadPolicy(options);
    if (loaded.path === undefined && loaded.isEmpty) {
      throw new UsageError(
        `There is no ./${DEFAULT_POLICY_FILE}. Name a policy with --policy, or write one with "outgate init".`,
      );
    }
    return lintPolicy(loaded);
  } catch (error) {
    if (!(error instanceof InvalidFileError)) throw error;
    return error.problems.map((problem) => ({ ...problem, level: 'error' }));
  }
}
