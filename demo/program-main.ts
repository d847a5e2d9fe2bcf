// Each program of the demo is this file, under the name of the program that it stands in for.
import { setTimeout as sleep } from 'node:timers/promises';
import { DemoClient } from './client.ts';
import { runRuntime } from './runtime.ts';
import type { DemoSettings } from './script.ts';

const PIP_PAUSES_MS = [0, 120, 240];

const [commandLine = '', settingsText = ''] = process.argv.slice(2);
const settings = JSON.parse(settingsText) as DemoSettings;
const [program, ...words] = commandLine.split(' ');
process.title = commandLine;
process.on('disconnect', () => process.exit(1));

if (program === 'pip') {
  for (const pause of PIP_PAUSES_MS) {
    await sleep(pause);
    for (const name of words.slice(1)) await new DemoClient(settings).fetch(`https://pypi.org/simple/${name}/`);
  }
} else if (program === 'curl') {
  await new DemoClient(settings).fetch(words.at(-1) ?? '');
} else {
  await runRuntime(settings);
}
process.exit(0);
