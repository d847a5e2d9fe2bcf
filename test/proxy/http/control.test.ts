import { describe, expect, it } from 'vitest';
import { eventually, fakeTime, inFakeTime, startRig } from '../rig.ts';

const control = async ({ body }) => ({ status: 200, json: `got ${body.length}` });
const post = (length, sent = length) =>
  `POST http://outgate.invalid/hook HTTP/1.1\r\nContent-Length: ${length}\r\n\r\n${'x'.repeat(sent)}`;

describe('posts to outgate itself', () => {
  it('may not be too large, and the connection goes on', async () => {
    const rig = await startRig('', { control, limits: { controlBodyBytes: 1000 } });
    const client = await rig.ask(post(1001), post(1000)).sees('got 1000');
    expect(client.text).toMatch(/^HTTP\/1.1 413/);
  });

  it('share one cap, under which the oldest unfinished ones make room for a real hook', async () => {
    const rig = await startRig('', { control, limits: { controlTotalBytes: 25_000 } });
    const unfinished = Array.from({ length: 10 }, () => rig.ask(post(10_000, 9999)));
    const evicted = () => unfinished.filter(({ text }) => text.startsWith('HTTP/1.1 503'));
    await eventually(() => expect(evicted()).toHaveLength(8));
    await rig.ask(post(10_000)).sees('got 10000');
    await eventually(() => expect(evicted()).toHaveLength(9));
  });

  it('have a deadline that a trickle does not extend', async () => {
    fakeTime();
    const rig = await startRig('', { control, limits: { controlMs: 1000 } });
    const client = rig.ask(post(10_000, 1));
    await inFakeTime(() => expect(client.send('x').text).toMatch(/^HTTP\/1.1 408/));
  });
});
