import type { Declaration } from '../../attribution/attributor.ts';
import { bindFailure } from '../../core/bind-failure.ts';
import type { Endpoint } from '../../core/endpoint.ts';
import { type AdminOptions, type AdminServer, startAdmin } from '../../dashboard/server/admin.ts';
import type { Listener } from '../../net/connection.ts';
import { type AdminFlags, adminAccess } from '../admin-flags.ts';
import type { Engine } from './engine.ts';

export async function listenAsProxy(
  engine: Engine,
  listen: Endpoint,
  origin?: Declaration['origin'],
): Promise<Listener> {
  const listener = await engine.proxy.listen(listen, origin && { origin, by: 'listener' }).catch((error) => {
    throw bindFailure(origin ? `--${origin}-proxy` : '--proxy', listen, error);
  });
  engine.gate.ownListeners.add(listener.endpoint);
  return listener;
}

export async function listenAsResolver(engine: Engine, listen: Endpoint): Promise<Endpoint> {
  const endpoint = await engine.stub.listen(listen).catch((error) => {
    throw bindFailure('--dns', listen, error);
  });
  engine.gate.ownListeners.add(endpoint);
  return endpoint;
}

/** Nothing where the admin server is off. */
export async function listenAsAdmin(
  engine: Engine,
  flags: AdminFlags,
  more: Pick<AdminOptions, 'isReady' | 'proxyUrl'> = {},
): Promise<AdminServer | undefined> {
  const access = adminAccess(flags);
  if (!access) return undefined;
  const { dataDir, metrics, runId: liveRun } = engine;
  const admin = await startAdmin({ ...access, ...more, dataDir, metrics, liveRun });
  engine.gate.ownListeners.add(admin.endpoint);
  return admin;
}
