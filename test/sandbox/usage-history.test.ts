import { expect, test } from 'vitest';
import { UsageHistory } from '../../cli/run/usage-history.ts';

test('the peaks outlast a restart', () => {
  const history = new UsageHistory();
  history.add({ peakMemoryBytes: 900, peakCpuPercent: 10 }, 0);
  expect(history.add({ peakMemoryBytes: 100, peakCpuPercent: 70 }, 1)).toEqual({
    peakMemoryBytes: 900,
    peakCpuPercent: 70,
  });
});

test('a day of samples stays bounded and evenly spaced, and keeps its means', () => {
  const history = new UsageHistory();
  let usage = [];
  for (let second = 1; second <= 86_400; second++) {
    const mean = { memoryBytes: second % 2 ? 100 : 300, cpuPercent: second > 43_200 ? 80 : 0 };
    usage = history.add({ peakMemoryBytes: 300, peakCpuPercent: 80, mean }, second * 1000).usage ?? usage;
  }
  expect(usage).toHaveLength(337);
  expect(usage.map(({ atMs }) => atMs)).toEqual(usage.map((_, index) => (index + 1) * 256_000));
  expect([usage[0], usage.at(-1)]).toMatchObject([
    { memoryBytes: 200, cpuPercent: 0 },
    { memoryBytes: 200, cpuPercent: 80 },
  ]);
});
