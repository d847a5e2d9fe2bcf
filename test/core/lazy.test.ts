import { expect, test, vi } from 'vitest';
import { lazy, loadEverything } from '../../core/lazy.ts';

test('loads once and no sooner than it must, and loadEverything reaches what a loaded module puts off', async () => {
  const inner = vi.fn();
  const outer = vi.fn(async () => lazy(inner));
  const get = lazy(outer);
  expect(outer).not.toHaveBeenCalled();
  await loadEverything();
  expect(inner).toHaveBeenCalledOnce();
  (await get())();
  expect([outer.mock.calls.length, inner.mock.calls.length]).toEqual([1, 1]);
});
