import { beforeEach, expect, test, vi } from 'vitest';
import { admin } from '../admin-server.ts';

const buildApp = vi.hoisted(() => vi.fn());
vi.mock('../../../dashboard/server/app.ts', () => ({ buildApp }));
beforeEach(() => void buildApp.mockReset());

test('neither the start nor a health probe loads the routes', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  const { ask } = await admin();
  await vi.advanceTimersByTimeAsync(5000);
  vi.useRealTimers();
  expect((await ask('/healthz')).body).toBe('ok\n');
  expect(buildApp).not.toHaveBeenCalled();
});

test('routes that cannot be loaded give a 503 with the cause, and are tried again', async () => {
  buildApp.mockRejectedValue(Object.assign(new Error('too many open files'), { code: 'EMFILE' }));
  const { ask } = await admin();
  expect(await ask('/')).toMatchObject({ status: 503, body: expect.stringContaining('EMFILE') });

  buildApp.mockResolvedValue({ routing: (_request, response) => response.end('loaded'), close() {} });
  expect((await ask('/')).body).toBe('loaded');
});
