import { dnsQuery, dnsReply } from './dns-targets.ts';
import type { Target } from './fuzz.ts';
import { modelReply } from './model-target.ts';
import { netlink } from './netlink-target.ts';
import { clientHello, http1Response, requestHead, socks5 } from './proxy-targets.ts';
import { hookJson, host, policyFile, requestPath, rule } from './text-targets.ts';

export const TARGETS: Target[] = [
  requestHead,
  http1Response,
  socks5,
  clientHello,
  dnsQuery,
  dnsReply,
  netlink,
  hookJson,
  modelReply,
  host,
  rule,
  requestPath,
  policyFile,
];
