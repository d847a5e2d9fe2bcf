import { vi } from 'vitest';

vi.mock('../../net/epoll/poller.ts', async (original) => ({ ...(await original()), canPoll: () => false }));
