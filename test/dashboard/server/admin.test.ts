import { expect, it, vi } from 'vitest';
import { startAdmin } from '../../../dashboard/server/admin.ts';

const buildApp = vi.hoisted(() => vi.fn());
vi.mock('../../../dashboard/server/app.ts', () => ({ buildApp }));

it('routes that cannot be loaded give a 503 with the cause, and are tried again', async () => {
  buildApp.mockRejectedValue(Object.assign(new Error('too many open files'), { code: 'EMFILE' }));
  const admin = await startAdmin({ listen: { address: '127.0.0.1', port: 0 } });
  await vi.waitFor(() => expect(buildApp).toHaveBeenCalled(), { timeout: 15_000 });
  const failed = await fetch(admin.url);
  expect([failed.status, await failed.text()]).toEqual([503, expect.stringContaining('EMFILE')]);

  buildApp.mockResolvedValue({ routing: (_request, response) => response.end('loaded'), close() {} });
  expect(await (await fetch(admin.url)).text()).toBe('loaded');
  await admin.close();
});
