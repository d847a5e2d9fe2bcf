import type { Option } from 'commander';
import { dataFlag, flag, listFlag, type PolicyFlags, policyFlags, profileFlag } from '../flags.ts';
import { type OtlpFlags, otlpFlag } from '../otlp-flags.ts';
import { type RetentionFlags, retentionFlags } from '../retention-flags.ts';

export interface EngineFlags extends PolicyFlags, RetentionFlags, OtlpFlags {
  data: string;
  name?: string;
  profile?: string;
  upstreamDns?: string[];
  processLookup: boolean;
  parentProxy?: string;
  parentBypass?: string[];
  ask?: boolean;
  /** Only `serve` has these. */
  remoteRuntimes?: boolean;
  caFile?: string;
  dnsSearch?: string[];
}

/** The flags that `serve` and `run` share. */
export function engineFlags(): Option[] {
  return [
    ...policyFlags(),
    flag('--ask', 'hold an unlisted connection until a person approves or refuses it'),
    profileFlag(),
    flag('--name <name>', 'a name for this run'),
    listFlag(
      '--upstream-dns <addr[:port]>',
      "the resolver to ask about allowed names; repeatable (default: the system's)",
    ),
    flag(
      '--parent-proxy <url>',
      'send allowed traffic on through this proxy, as $OUTGATE_PARENT_PROXY_USER with $OUTGATE_PARENT_PROXY_PASSWORD',
    ),
    listFlag('--parent-bypass <host|range>', 'reach this directly, not through the parent proxy; repeatable'),
    flag('--no-process-lookup', 'skip finding the process behind a local connection'),
    dataFlag(),
    ...retentionFlags(),
    otlpFlag(),
  ];
}
