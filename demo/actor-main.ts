// Each program of the demo is this file, under the name of the program that it stands in for.
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from './client.ts';
import { runRuntime } from './runtime.ts';
import type { Stage } from './script.ts';

const PIP_PAUSES_MS = [0, 120, 240];

const [commandLine = '', stageText = ''] = process.argv.slice(2);
const stage = JSON.parse(stageText) as Stage;
const [program, ...words] = commandLine.split(' ');
process.title = commandLine;
process.on('disconnect', () => process.exit(1));

if (program === 'pip') {
  for (const pause of PIP_PAUSES_MS) {
    await sleep(pause);
    for (const name of words.slice(1)) await new Client(stage).fetch(`https://pypi.org/simple/${name}/`);
  }
} else if (program === 'curl') {
  await new Client(stage).fetch(words.at(-1) ?? '');
} else {
  await runRuntime(stage);
}
process.exit(0);
