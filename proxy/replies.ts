import { formatAuthority } from '../core/endpoint.ts';
import { printable } from '../core/text/printable.ts';
import { REFUSAL_TEXT } from '../core/text/refusal-text.ts';
import type { RefusalReason, UpstreamFailure } from '../core/vocabulary.ts';
import type { Denial } from '../gate/decision-log.ts';
import type { Destination } from '../policy/policy.ts';
import type { Fields, HttpExchange } from './http/exchange.ts';
import { fieldLines } from './http/fields.ts';
import type { UpstreamError } from './upstream/upstream-error.ts';

/** An HTTP reply of outgate's own. Clients print little but the reason phrase, so the cause is there too. */
export interface Reply {
  status: number;
  phrase: string;
  headers: Fields;
  body: string;
  contentType?: string;
}

// The error types of RFC 9209.
const REFUSAL_TYPE: Partial<Record<RefusalReason, string>> = {
  'private-address': 'destination_ip_prohibited',
  malformed: 'http_request_error',
};
const FAILURE_TYPE: Record<UpstreamFailure, string> = {
  'no-such-name': 'dns_error',
  'resolver-failed': 'dns_error',
  'connect-refused': 'connection_refused',
  'connect-timeout': 'connection_timeout',
  unreachable: 'destination_ip_unroutable',
  'tls-failed': 'tls_protocol_error',
  'bad-response': 'http_protocol_error',
  'upstream-reset': 'connection_terminated',
  'parent-refused': 'destination_unavailable',
};

const REFUSAL_STATUS: Partial<Record<RefusalReason, number>> = { malformed: 400, limit: 503 };

/** `status` replaces the usual one: 408 or 431 for a limit on time or size, 421 for a misdirected request. */
export function refusalReply({ event, challenge }: Denial, status?: number): Reply {
  const reason = event.reason as RefusalReason;
  const subject = event.host && event.port ? formatAuthority(event.host, event.port) : 'the request';
  const cause = `${subject}: ${REFUSAL_TEXT[reason]}`;
  const detail = event.detail ? ` (${printable(event.detail)})` : '';
  const advice = reason === 'limit' ? '' : 'This is policy, not an outage: retrying will not help.\n';
  const proxyStatus = `outgate; error=${REFUSAL_TYPE[reason] ?? 'http_request_denied'}; details="${reason}"`;
  const headers = ['X-Outgate-Reason', reason, 'Proxy-Status', proxyStatus];
  if (challenge) headers.push('Proxy-Authenticate', 'Basic realm="outgate"');
  return {
    status: challenge ? 407 : (status ?? REFUSAL_STATUS[reason] ?? 403),
    phrase: `outgate refused ${cause} (${reason})`,
    headers,
    body: `outgate refused ${cause}${detail}.\n${advice}`,
  };
}

export function failureReply({ host, port }: Destination, error: UpstreamError): Reply {
  const phrase = `outgate could not reach ${formatAuthority(host.text, port)}: ${error.message}`;
  return {
    status: error.failure === 'connect-timeout' ? 504 : 502,
    phrase,
    headers: ['Proxy-Status', `outgate; error=${FAILURE_TYPE[error.failure]}`],
    body: `${phrase}.\nThe policy lets it through: the trouble lies beyond outgate.\n`,
  };
}

function fieldsOf({ headers, body, contentType = 'text/plain; charset=utf-8' }: Reply): string[] {
  return ['Content-Type', contentType, 'Content-Length', `${Buffer.byteLength(body)}`, ...headers];
}

export function sendReply(exchange: HttpExchange, reply: Reply): void {
  const { status, phrase, body } = reply;
  const hasBody = exchange.request.method !== 'HEAD' && body !== '';
  exchange.respond({ status, phrase, headers: fieldsOf(reply), hasBody, mayHaveTrailers: false, isUpgrade: false });
  if (hasBody) exchange.write(Buffer.from(body));
  exchange.end();
}

/** The reply as HTTP/1.1, for a CONNECT or a request that could not be read. */
export function encodeReply(reply: Reply, connection: 'close' | 'keep-alive' = 'close'): Buffer {
  const head = `HTTP/1.1 ${reply.status} ${reply.phrase}\r\n${fieldLines(fieldsOf(reply))}Connection: ${connection}\r\n`;
  return Buffer.from(`${head}\r\n${reply.body}`);
}
