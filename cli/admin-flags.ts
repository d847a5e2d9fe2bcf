import type { Option } from 'commander';
import type { Endpoint } from '../core/endpoint.ts';
import type { AdminAccess } from '../dashboard/server/admin.ts';
import { flag, listenerFlag, listFlag } from './flags.ts';

export interface AdminFlags {
  admin: Endpoint | false;
  adminToken?: string;
  adminHost?: string[];
}

export function adminFlags(byDefault = '127.0.0.1:3129'): Option[] {
  return [
    listenerFlag('--admin', 'the dashboard, its API, /metrics and /healthz', byDefault),
    flag('--admin-token <token>', 'required of admin clients; needed off loopback'),
    listFlag('--admin-host <name>', 'a name under which the dashboard is reached; repeatable'),
  ];
}

/** Returns nothing where the admin server is off. */
export function adminAccess({ admin, adminToken, adminHost }: AdminFlags): AdminAccess | undefined {
  // Other flags take an empty variable as unset. Here that would open the dashboard, so the server must see it.
  const token = adminToken ?? process.env.OUTGATE_ADMIN_TOKEN;
  return admin ? { listen: admin, token, hosts: adminHost } : undefined;
}
