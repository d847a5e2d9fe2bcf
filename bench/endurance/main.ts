// Runs the named endurance scenarios, or all of them, and exits 1 unless every check holds.
import { Argument, Command } from 'commander';
import { Harness } from './harness.ts';
import { SCENARIOS } from './scenarios.ts';

const program = new Command('npm run endurance --')
  .addArgument(new Argument('[scenario...]').choices(Object.keys(SCENARIOS)))
  .option('--quick', 'the small versions that the tests run')
  .parse();

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

for (const [name, scenario] of Object.entries(SCENARIOS)) {
  if (program.args.length > 0 && !program.args.includes(name)) continue;
  console.log(name);
  for (const { claim, holds, measured } of await Harness.run(scenario, program.opts().quick === true)) {
    console.log(`  ${holds ? 'ok    ' : 'FAILED'}  ${claim}${measured ? ` (${measured})` : ''}`);
    if (!holds) process.exitCode = 1;
  }
}
