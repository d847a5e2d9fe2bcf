import { expect, it } from 'vitest';
import { EVENT_FIELDS } from '../../core/event.ts';
import { decodeBatch, encodeBatch } from '../../store/write/batch.ts';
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

it('keeps room for connections in a flood of DNS queries, and still folds when full', () => {
  const queue = new EventQueue(100_000);
  flood(queue, 5000, { channel: 'dns' });
  const { dropped } = queue;
  queue.decision(sampleEvent({ host: 'exfiltration.test' }));
  queue.decision(sampleEvent({ host: 'n0.test', channel: 'dns' }));
  expect(queue.dropped).toBe(dropped);
});

const DISTINGUISHING = Object.keys(EVENT_FIELDS).filter((name) => name !== 'time' && name !== 'count');
const OTHER_VALUES = { process: { pid: 1, command: 'curl', parents: [] }, tool: { name: 'terminal' } };

it.each(DISTINGUISHING)('does not fold events that differ in %s', (name) => {
  const queue = new EventQueue();
  const fields = { [name]: OTHER_VALUES[name] ?? 'another' };
  for (const event of [{}, fields, {}, structuredClone(fields)]) {
    const whole = sampleEvent(event);
    queue.decision(whole);
    queue.closed(whole, { ended: 'closed' });
  }
  expect(queue.take().rows.map(({ count }) => count)).toEqual([2, 2]);
});

it('does not fold events whose processes differ only in a parent', () => {
  const queue = new EventQueue();
  const shell = { pid: 2, command: 'sh' };
  for (const parents of [[shell], [shell, shell], [{ ...shell, command: 'bash' }], [], [{ ...shell }]]) {
    queue.decision(sampleEvent({ process: { pid: 1, command: 'curl', parents } }));
  }
  expect(queue.take().rows.map(({ count }) => count)).toEqual([2, 1, 1, 1]);
});

it('does not fold requests that were answered differently', () => {
  const queue = new EventQueue();
  for (const status of [200, 503, 200]) {
    const event = sampleEvent({ verdict: 'allow' });
    queue.decision(event);
    queue.closed(event, { ended: 'closed', status });
  }
  expect(queue.take().rows).toMatchObject([{ count: 2 }, { count: 1, outcome: { status: 503 } }]);
});

it('counts the model calls that it has no room for', () => {
  const queue = new EventQueue(1000);
  for (let id = 0; id < 100; id++) queue.modelCall({ id, host: 'model.test', startedAt: 0 });
  expect(queue.callsDropped).toBeGreaterThan(0);
  expect(queue.take().calls.length + queue.callsDropped).toBe(100);
});
