#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { errorCode, UsageError } from '../core/errors.ts';
import { VERSION } from '../core/version.ts';
import { refuseRepeatedFlags } from './flags.ts';

const EXIT_USAGE = 2;

type Load = () => Promise<{ define(command: Command): void }>;

const COMMANDS: Record<string, [description: string, load: Load]> = {
  serve: ['Run the proxy, the stub resolver and the admin server', () => import('./commands/serve.ts')],
  run: ['Run a command in a sandbox whose only way out is outgate', () => import('./commands/run.ts')],
  ca: ['Print the certificate that the clients of an inspecting `serve` must trust', () => import('./commands/ca.ts')],
  env: ['Print the export lines for a client of `serve`', () => import('./commands/env.ts')],
  init: ['Write a commented starter policy', () => import('./commands/init.ts')],
  lint: ['Check a policy for errors, shadowed rules and risky wildcards', () => import('./commands/lint.ts')],
  explain: [
    'Say what the policy decides for a host or a URL, and by which rule',
    () => import('./commands/explain.ts'),
  ],
  allow: ['Add a rule to the policy, keeping its comments and layout', () => import('./commands/allow.ts')],
  pending: ['List the connections that wait for approval', () => import('./commands/pending.ts')],
  approve: ['Let a waiting connection through', () => import('./commands/approve.ts')],
  refuse: ['Refuse a waiting connection', () => import('./commands/refuse.ts')],
  import: ["Print a policy made from another tool's allowlist", () => import('./commands/import.ts')],
  runs: ['List stored runs', () => import('./commands/runs.ts')],
  events: ['List the events of a run', () => import('./commands/events.ts')],
  dashboard: ['Serve the dashboard over stored runs', () => import('./commands/dashboard.ts')],
  demo: ['Make a self-contained offline run and show it in the dashboard', () => import('./commands/demo.ts')],
  report: ['Show the verdict, findings and destinations of a run', () => import('./commands/report.ts')],
  check: ['Exit 0 only if a run meets its criteria', () => import('./commands/check.ts')],
  suggest: ['Print the narrowest policy that would have let a run work', () => import('./commands/suggest.ts')],
  diff: ['Show what changed between two runs', () => import('./commands/diff.ts')],
  compare: ['Set any number of runs side by side in one table', () => import('./commands/compare.ts')],
  export: ['Write a signed record of a run', () => import('./commands/export.ts')],
  verify: ['Check a signed record, and grade it again', () => import('./commands/verify.ts')],
  hook: ["Pass a runtime's tool-call hook to outgate", () => import('./commands/hook.ts')],
  firewall: [
    'Print, apply or remove host rules that pin an account to outgate',
    () => import('./commands/firewall.ts'),
  ],
  doctor: ['Say whether this machine can sandbox, and the fix if not', () => import('./commands/doctor.ts')],
};

async function buildProgram([first, second]: string[]): Promise<Command> {
  const program = new Command('outgate')
    .description('An allowlist proxy and stub DNS resolver for AI agents')
    .version(VERSION)
    .enablePositionalOptions()
    .exitOverride();
  const chosen = first === 'help' ? second : first;
  for (const [name, [description, load]] of Object.entries(COMMANDS)) {
    const command = program.command(name).description(description);
    // Only the chosen command is loaded: `run` and `hook` stand in front of other programs and must start fast.
    if (name !== chosen) continue;
    (await load()).define(command);
    refuseRepeatedFlags(command);
  }
  return program;
}

function fail(message: string): never {
  process.stderr.write(`outgate: ${message}\n`);
  process.exit(EXIT_USAGE);
}

// Node would open its debugger, through which any local process could run code here. Log rotators send this signal.
process.on('SIGUSR1', () => {});

process.stdout.on('error', (error) => {
  // `outgate events | head` closes the pipe early, which is no failure.
  if (errorCode(error) === 'EPIPE') process.exit();
  fail(`Cannot write to standard output: ${error.message}`);
});

try {
  const program = await buildProgram(process.argv.slice(2));
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : EXIT_USAGE);
  if (!(error instanceof UsageError)) throw error;
  fail(error.message);
}
