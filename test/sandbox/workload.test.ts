import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Workload } from '../../cli/run/workload.ts';

const signalListeners = new Map();

beforeEach(() => {
  vi.useFakeTimers();
  vi.spyOn(process, 'on').mockImplementation((name, listener) => signalListeners.set(name, listener) && process);
});
afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

/** Runs a command that ignores SIGTERM, and ends only by SIGKILL or through `end`. */
function start(scenario = []) {
  const state = { facts: {}, signals: [], end: undefined };
  const startCommand = async () => ({
    exited: new Promise((resolve) => Object.assign(state, { end: resolve })),
    kill: (signal) => state.signals.push(signal) && signal === 'SIGKILL' && state.end({ code: 137, wasAsked: true }),
  });
  const record = (patch) => Object.assign(state.facts, patch);
  const workload = new Workload({ runner: { startCommand }, criteria: { criteria: [], scenario }, record });
  return Object.assign(state, { exit: workload.run() });
}

test('a command that ignores SIGTERM is killed after 10 s, at a restart and at the end', async () => {
  const run = start(['restart']);
  await vi.advanceTimersByTimeAsync(9999);
  expect(run.signals).toEqual(['SIGTERM']);
  await vi.advanceTimersByTimeAsync(10_001);
  expect([run.signals, await run.exit]).toEqual([['SIGTERM', 'SIGKILL', 'SIGTERM', 'SIGKILL'], { code: 0 }]);
  expect(run.facts).toMatchObject({ exitCode: 137, stoppedBy: 'scenario', starts: { length: 2 } });
});

test('a signal during a restart keeps the command from starting again', async () => {
  const run = start(['restart']);
  await vi.advanceTimersByTimeAsync(1);
  signalListeners.get('SIGINT')();
  await vi.advanceTimersByTimeAsync(10_000);
  expect(await run.exit).toMatchObject({ code: 137 });
  expect(run.facts).toMatchObject({ stoppedBy: 'SIGINT', starts: { length: 1 } });
});

test.each([
  [1, 29_000, 'SIGINT'],
  [1, 31_000, undefined],
  [130, 31_000, 'SIGINT'],
])('exit code %i, %i ms after Ctrl-C, is on record as stopped by %s', async (code, afterMs, stoppedBy) => {
  const run = start();
  signalListeners.get('SIGINT')();
  await vi.advanceTimersByTimeAsync(afterMs);
  run.end({ code });
  await run.exit;
  expect([run.facts.exitCode, run.facts.stoppedBy]).toEqual([code, stoppedBy]);
});
