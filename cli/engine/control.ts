import type { Attributor } from '../../attribution/attributor.ts';
import { HOOK_PATH } from '../../attribution/hooks/message.ts';
import { lazy } from '../../core/lazy.ts';
import type { ControlHandler } from '../../proxy/http/control.ts';

const loadStore = lazy(() => import('../../store/store.ts'));
const loadReport = lazy(() => import('../../report/report.ts'));

export interface ControlParts {
  attributor: Attributor;
  runId: string;
  dataDir: string;
  /** Whether the store now holds all that has happened. */
  flush(): Promise<boolean>;
}

/** What an agent may ask of outgate itself: to note a tool call, and for the counts that `check` grades. */
export function controlRoutes({ attributor, runId, dataDir, flush }: ControlParts): ControlHandler {
  const gather = async (hosts: string[]): ReturnType<ControlHandler> => {
    const [{ Store }, { liveEvidence }] = await Promise.all([loadStore(), loadReport()]);
    if (!(await flush()))
      return { status: 503, json: { error: 'The store cannot be written, so the run cannot be judged.' } };
    return { status: 200, json: new Store(dataDir).read(runId, (reader) => liveEvidence(reader, hosts)) };
  };
  // One at a time, each behind a write of the store: an agent that asks in a loop cannot starve the relay.
  let queue: Promise<unknown> = Promise.resolve();

  return async ({ method, url, body, caller }) => {
    if (method === 'POST' && url.pathname === HOOK_PATH) {
      attributor.hook(body.toString(), caller.process, caller.source);
      return { status: 204 };
    }
    // A client on another machine has no business with the counts of all the others.
    if (method === 'GET' && url.pathname === '/run' && caller.source === undefined) {
      const answer = queue.then(() => gather(url.searchParams.getAll('host')));
      queue = answer.catch(() => {});
      return answer;
    }
    return { status: 404, json: { error: 'There is no such route.' } };
  };
}
