import { readFileSync } from 'node:fs';

export interface Limits {
  /** Bytes in a request head. Large cookies and Kerberos tokens stay under a quarter of this. */
  headBytes: number;
  /** Time to send a request head or a SOCKS handshake, and to finish a ClientHello once it has begun. */
  headMs: number;
  /** Time for any address of a destination to answer. Once one has, no time limit applies. */
  connectMs: number;
  /** How long an HTTP connection may be idle between requests. */
  idleMs: number;
  /** Client connections and HTTP/2 streams together. Each may hold one upstream connection. */
  connections: number;
  /** Upstream connections that are kept for reuse. */
  idleUpstreams: number;
  /** Open streams on one HTTP/2 connection. */
  streams: number;
  /** Bytes in one request to outgate itself, such as a hook, which may carry a tool's whole output. */
  controlBodyBytes: number;
  /** Bytes in all unfinished requests to outgate itself. */
  controlTotalBytes: number;
  /** Time to send the body of such a request. */
  controlMs: number;
}

const MOST_CONNECTIONS = 20_000;
// For the store, the resolver, the admin server, idle upstream connections and Node itself.
const RESERVED_DESCRIPTORS = 200;

/** Past the descriptor limit a connection is dropped with no event, so the connection limit must be reached first. */
function connectionsThatFit(): number {
  try {
    const descriptors = Number(/^Max open files\s+(\d+)/m.exec(readFileSync('/proc/self/limits', 'utf8'))?.[1]);
    const usable = Math.max(descriptors - RESERVED_DESCRIPTORS, descriptors / 4);
    return Math.min(MOST_CONNECTIONS, Math.floor(usable / 2)) || MOST_CONNECTIONS;
  } catch {
    return MOST_CONNECTIONS;
  }
}

export function defaultLimits(): Limits {
  return {
    headBytes: 65_536,
    headMs: 30_000,
    connectMs: 30_000,
    idleMs: 120_000,
    connections: connectionsThatFit(),
    idleUpstreams: 128,
    streams: 128,
    controlBodyBytes: 8 * 2 ** 20,
    controlTotalBytes: 32 * 2 ** 20,
    controlMs: 10_000,
  };
}
