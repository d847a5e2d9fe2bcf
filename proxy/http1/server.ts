import { type Client, ReadFailure, SILENT, TOO_MANY_CONNECTIONS } from '../client.ts';
import { handleRequest } from '../http/handler.ts';
import { type RequestSource, refuseUnreadable } from '../http/source.ts';
import { encodeReply, refusalReply } from '../replies.ts';
import type { Services } from '../services.ts';
import { type Http1Request, parseRequestHead } from '../wire/http1-head.ts';
import { Http1Exchange } from './exchange.ts';

/**
 * Serves a connection's HTTP/1.x requests one after another, so that pipelined ones keep their order and hold one
 * upstream connection between them. Returns a CONNECT that is meant for the proxy itself, or nothing at the end.
 */
export async function serveHttp1(
  services: Services,
  client: Client,
  source: RequestSource,
): Promise<Http1Request | undefined> {
  const { limits } = services;
  const { connection } = client;
  for (let isFirst = true; ; isFirst = false) {
    const request = await client.read(parseRequestHead, { silenceMs: isFirst ? limits.headMs : limits.idleMs });
    if (request instanceof ReadFailure) {
      // Some clients send a blank line behind a body. That is no request, and neither is an idle connection.
      const isIdle =
        request === SILENT || (!isFirst && /^[\r\n]{0,4}$/.test(connection.unread.toString('latin1', 0, 5)));
      if (isIdle) connection.close();
      else refuseRequest(services, client, source, request);
      return undefined;
    }
    if (request.method === 'CONNECT' && source.kind === 'proxy') return request;
    if (client.isOverLimit) {
      refuseRequest(services, client, source, TOO_MANY_CONNECTIONS);
      return undefined;
    }

    const exchange = new Http1Exchange(connection, request, limits.headMs, !isFirst);
    await handleRequest(services, exchange, client.caller, source);
    const result = await exchange.finished;
    if (result === 'keep-alive' && !connection.isClosed) continue;
    if (typeof result === 'object') {
      refuseUnreadable(services.gate, client.caller, source, new ReadFailure('malformed', result.cause));
    }
    if (result === 'close') client.closeGracefully();
    else connection.abort();
    return undefined;
  }
}

/** Records a request that could not be read, and tells a client that knows it is talking to a proxy. */
export function refuseRequest(services: Services, client: Client, source: RequestSource, failure: ReadFailure): void {
  const isConnect = source.kind === 'proxy' && client.connection.unread.toString('latin1', 0, 8) === 'CONNECT ';
  const denial = isConnect
    ? services.gate.refuse(client.caller, { channel: 'connect', detail: failure.detail }, failure.reason)
    : refuseUnreadable(services.gate, client.caller, source, failure);
  if (source.kind === 'captured') client.connection.abort();
  else client.closeWith(encodeReply(refusalReply(denial, failure.status)));
}
