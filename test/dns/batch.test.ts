import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { expect, test, vi } from 'vitest';
import { canPoll } from '../../net/epoll/poller.ts';
import { until } from '../support/process.ts';
import { query, startStub } from './harness.ts';

/** A stub whose process lookup names each port's holder as `holders` has it at that moment. */
async function startWatchedStub() {
  const { gate, port, events } = await startStub('allow: []');
  const holders = new Map();
  const identify = vi.spyOn(gate, 'identify').mockImplementation(({ localPort }) => ({
    process: { info: { pid: 1, command: holders.get(localPort), parents: [] } },
  }));
  async function client(name, localPort = 0) {
    const socket = createSocket('udp4');
    await once(socket.bind(localPort, '127.0.0.1'), 'listening');
    await new Promise((resolve) => socket.connect(port, '127.0.0.1', resolve));
    holders.set(socket.address().port, name);
    const close = () => once(socket.close(), 'close');
    return { port: socket.address().port, close, ask: () => socket.send(query(`${name}.test`)) };
  }
  const labels = async (count) => {
    await until(() => events.length === count);
    return events.map(({ host, process }) => `${host} ${process.command}`);
  };
  return { client, identify, labels };
}

test('queries that arrive together are looked up once for each socket, and keep their own labels', async () => {
  const { client, identify, labels } = await startWatchedStub();
  const [one, other] = [await client('one'), await client('other')];
  for (const each of [one, one, one, other, other]) each.ask();
  expect(await labels(5)).toEqual([...Array(3).fill('one.test one'), ...Array(2).fill('other.test other')]);
  expect(identify).toHaveBeenCalledTimes(canPoll() ? 2 : 5);
  await Promise.all([one.close(), other.close()]);
});

test('a port that another process has taken over inherits no label', async () => {
  const { client, labels } = await startWatchedStub();
  const first = await client('first');
  first.ask();
  await labels(1);
  await first.close();
  const second = await client('second', first.port);
  second.ask();
  expect(await labels(2)).toEqual(['first.test first', 'second.test second']);
  await second.close();
});
