import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const shared = {
  // Listening sockets are handed out of the test networks to a process. A thread could not receive them.
  pool: 'forks',
  testTimeout: 60_000,
  hookTimeout: 120_000,
  expect: { poll: { timeout: 30_000 } },
};

/** These run programs other than Node, such as curl, Chromium or the tools that make network namespaces. */
const END_TO_END = 'test/**/*.e2e.test.ts';

/** These open no socket, or test only what happens above TLS, where the sockets are always Node's. */
const ALIKE_ON_BOTH = ['test/proxy/wire/**', 'test/proxy/tls/{authority,secrets,refused-registry}.test.ts'];

export default defineConfig({
  test: {
    globalSetup: 'test/support/global-setup.ts',
    // Most files start several programs of their own, so more workers than cores only makes them late.
    maxWorkers: Math.min(availableParallelism(), 8),
    teardownTimeout: 60_000,
    projects: [
      { test: { ...shared, name: 'quick', include: ['test/**/*.test.ts'], exclude: [END_TO_END] } },
      // The proxy and the stub run once more on Node's own sockets, which carry the traffic on every system but Linux.
      {
        test: {
          ...shared,
          name: 'portable',
          include: ['test/{proxy,dns,net}/**/*.test.ts'],
          exclude: [END_TO_END, 'test/net/shortage.test.ts', ...ALIKE_ON_BOTH],
          setupFiles: 'test/support/without-libc.ts',
        },
      },
      { test: { ...shared, name: 'e2e', include: [END_TO_END] } },
    ],
  },
});
