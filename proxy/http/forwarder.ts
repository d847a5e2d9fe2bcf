import { PassThrough } from 'node:stream';
import type { Flow } from '../../gate/flow.ts';
import type { Dialer } from '../upstream/dialer.ts';
import { Exchange } from './exchange.ts';
import { endToEnd } from './fields.ts';
import { hasBody } from './incoming.ts';
import { Pools } from './pools.ts';
import type { Reading, Visit } from './requests.ts';
import { hostHeaderOf } from './target.ts';

// The Host comes from the target that was decided on, and an expectation has been answered here.
const REWRITTEN = ['host', 'expect'];

/** Sends allowed plain HTTP requests on. Loaded on first use, with undici: most agents only ever open tunnels. */
export class Forwarder {
  readonly #dialer: Dialer;
  readonly #pools: Pools;

  constructor(dialer: Dialer) {
    this.#dialer = dialer;
    this.#pools = new Pools(dialer);
  }

  forward(visit: Visit, { target, hostHeader }: Reading, flow: Flow): void {
    const { session, request, earlyBytes } = visit;
    const viaParent = flow.route.viaParent && !target.secure;
    const headers = endToEnd(request.rawHeaders, REWRITTEN);
    headers.push('Host', hostHeader ?? hostHeaderOf(target));
    const authorization = viaParent && this.#dialer.parent?.authorization;
    if (authorization) headers.push('Proxy-Authorization', authorization);
    const outgoing = {
      method: request.method ?? 'GET',
      path: viaParent ? `http://${hostHeaderOf(target)}${target.path}` : target.path,
      headers,
      // undici destroys a body that it has no more use for, and a destroyed request takes its connection along.
      body: hasBody(request) ? request.pipe(new PassThrough()) : null,
      upgrade: earlyBytes && request.headers.upgrade,
    };
    const upstream = this.#pools.take(target, flow.route, session.caller.source);
    new Exchange(visit, { flow, upstream, outgoing, viaParent }).start();
  }

  close(): void {
    this.#pools.close();
  }
}
