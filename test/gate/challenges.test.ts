import { afterEach, expect, test, vi } from 'vitest';
import { callerOf, connectTo, requestTo, startGate } from './rig.ts';

const POLICY = 'clients: { ci: { token: the-token-of-the-build, allow: [198.51.100.10, 198.51.100.11] } }';
const TOKEN = 'the-token-of-the-build';
const HOST = '198.51.100.10';

async function challenging() {
  const rig = await startGate(POLICY);
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  const send = (attempt, token, source = '203.0.113.7') => rig.ask(attempt, callerOf('agent', { source, token }));
  return { ...rig, send };
}

afterEach(() => void vi.useRealTimers());

test.each([() => connectTo(HOST), () => requestTo(`http://${HOST}/`)])(
  'a challenge that its client answers is no refusal',
  async (attempt) => {
    const { send, reasons, gate } = await challenging();
    expect((await send(attempt())).challenge).toBe(true);
    await send(attempt(), TOKEN);
    vi.runAllTimers();
    await gate.close();
    expect(reasons()).toEqual(['allow listed']);
  },
);

test.each([
  ['another host', connectTo('198.51.100.11'), undefined],
  ['another port', connectTo(`${HOST}:80`), undefined],
  ['another machine', connectTo(HOST), '203.0.113.8'],
])('a challenge is a refusal although a token is shown for or from %s', async (_, attempt, source) => {
  const { send, reasons } = await challenging();
  await send(connectTo(HOST));
  await send(attempt, TOKEN, source);
  vi.advanceTimersByTime(2000);
  expect(reasons()).toEqual(['allow listed', 'deny unauthenticated']);
});

test('a wrong token is on record at once, and so is SOCKS, which has no challenge', async () => {
  const { send, reasons } = await challenging();
  await send(connectTo(HOST), 'wrong');
  await send(connectTo(HOST, { channel: 'socks' }));
  expect(reasons()).toEqual(Array(2).fill('deny unauthenticated'));
});

test('a token answers one challenge, and a flood of others is all on record at the end', async () => {
  const { send, events, gate } = await challenging();
  for (let index = 0; index < 1100; index++) await send(connectTo(HOST));
  expect(events).toHaveLength(1100 - 1024);
  await send(connectTo(HOST), TOKEN);
  await gate.close();
  expect(events.filter(({ verdict }) => verdict === 'deny')).toHaveLength(1099);
});
