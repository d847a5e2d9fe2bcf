import { constants } from 'node:os';
import { expect, it, onTestFinished, vi } from 'vitest';
import { canPoll } from '../../net/epoll/poller.ts';
import { listen } from '../../net/sockets.ts';
import { Client, eventually } from '../proxy/rig.ts';

/** Stands in for the kernel's count of the descriptors that are left. */
const table = vi.hoisted(() => ({ free: Infinity }));

vi.mock('../../linux/libc.ts', async (original) => {
  const real = await original();
  const tryLibc = (name, ...args) => {
    const opens = name === 'accept4' || (name === 'fcntl' && args[1] === real.FCNTL.duplicate);
    if (opens && table.free === 0) return -constants.errno.EMFILE;
    const result = real.tryLibc(name, ...args);
    if (opens && result >= 0) table.free--;
    if (name === 'close') table.free++;
    return result;
  };
  return { ...real, tryLibc };
});

it.runIf(canPoll())(
  'a listener that lost its spare descriptor gets another, and closes who finds no room',
  async () => {
    const links = [];
    const errors = [];
    table.free = 0;
    const listener = await listen(
      { address: '127.0.0.1', port: 0 },
      { accept: (link) => links.push(link), onError: ({ code }) => errors.push(code) },
    );
    const { port } = listener.endpoint;
    onTestFinished(() => {
      for (const link of links) link.destroy();
      listener.close();
    });

    table.free = 2;
    new Client(port);
    await eventually(() => expect(links).toHaveLength(1));
    table.free = 0;
    expect(await new Client(port).reply()).toBe('');
    expect([links.length, errors]).toEqual([1, ['EMFILE']]);
  },
);
