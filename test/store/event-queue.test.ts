import { expect, it } from 'vitest';
import { decodeBatch, encodeBatch } from '../../store/write/batch-codec.ts';
import { EventQueue } from '../../store/write/event-queue.ts';
import { sampleEvent } from './sample-run.ts';

function flood(queue, events, fields) {
  for (let index = 0; index < events; index++) queue.decision(sampleEvent({ host: `n${index}.test`, ...fields }));
}

it('is bounded, and counts each decision as either waiting or dropped', () => {
  const queue = new EventQueue(100_000);
  flood(queue, 5000, { count: 3 });
  const { waiting, dropped } = queue;
  expect(waiting + dropped).toBe(15_000);
  expect(queue.take().rows).toHaveLength(waiting / 3);
  expect(waiting / 3).toBeLessThan(300);
});

it('weighs what the agent wrote', () => {
  const queue = new EventQueue(100_000);
  flood(queue, 100, { path: 'x'.repeat(10_000) });
  expect(queue.waiting).toBe(10);
});

it('sends a long command once, however many rows share it', () => {
  const queue = new EventQueue();
  const process = { pid: 1, command: 'x'.repeat(10_000), parents: [] };
  flood(queue, 1000, { process });
  const encoded = encodeBatch(queue.take());
  expect(JSON.stringify(encoded).length).toBeLessThan(500_000);
  expect([...decodeBatch(encoded).rows].map(({ event }) => event.process)).toEqual(Array(1000).fill(process));
});

it('keeps room for connections in a flood of look-ups, and still folds when full', () => {
  const queue = new EventQueue(100_000);
  flood(queue, 5000, { channel: 'dns' });
  const { dropped } = queue;
  queue.decision(sampleEvent({ host: 'exfiltration.test' }));
  queue.decision(sampleEvent({ host: 'n0.test', channel: 'dns' }));
  expect(queue.dropped).toBe(dropped);
});

it.each([
  { port: 80 },
  { origin: 'runtime' },
  { evidence: 'other' },
  { address: '198.51.100.1' },
  { path: '/' },
  { client: 'ci' },
  { process: { pid: 1, command: 'curl', parents: [] } },
  { tool: { name: 'terminal' } },
])('does not fold events that differ in %j', (fields) => {
  const queue = new EventQueue();
  for (const event of [{}, fields, {}, structuredClone(fields)]) queue.decision(sampleEvent(event));
  expect(queue.take().rows.map(({ count }) => count)).toEqual([2, 2]);
});
