import { expect, test } from 'vitest';
import { RemoteRuntime } from './model/remote-runtime.ts';
import { madeUpProcess } from './process/made-up.ts';

test.each([
  ['curl a.test', 'other', 'agent started-after-model'],
  ['pipx upgrade assistant', 'other', 'unknown unmarked-child'],
  ['bun add plugin', 'other', 'unknown unmarked-child'],
  ['node report.js', 'telemetry', 'unknown unmarked-child'],
  ['sh -c report', 'telemetry', 'agent started-after-model'],
])('after an answer that has no reader, the new child `%s` at a host for %s is %s', (command, category, expected) => {
  const assistant = madeUpProcess('node assistant.js');
  const runtime = new RemoteRuntime({ process: assistant });
  runtime.exchange({ path: '/ask' });
  const process = madeUpProcess(command, assistant, Number.MAX_SAFE_INTEGER);
  expect(runtime.label('a.test', { process, category })).toBe(expected);
});
