import { formatAuthority } from '../core/endpoint.ts';
import { printable } from '../core/text/printable.ts';
import { REFUSAL_TEXT } from '../core/text/refusal-text.ts';
import type { RefusalReason, UpstreamFailure } from '../core/vocabulary.ts';
import type { Denial } from '../gate/gate.ts';
import type { Destination } from '../policy/policy.ts';
import type { UpstreamError } from './upstream/upstream-error.ts';

/** An HTTP reply of outgate's own. Clients print little but the reason phrase, so the cause is there too. */
export interface Reply {
  status: number;
  phrase: string;
  headers: Record<string, string>;
  body: string;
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

/** `limitStatus` says which limit it was: 408 for time, 431 for size, 503 for connections. */
export function refusalReply({ event, challenge }: Denial, limitStatus = 503): Reply {
  const reason = event.reason as RefusalReason;
  const subject = event.host && event.port ? formatAuthority(event.host, event.port) : 'the request';
  const cause = `${subject}: ${REFUSAL_TEXT[reason]}`;
  const detail = event.detail ? ` (${printable(event.detail)})` : '';
  const advice = reason === 'limit' ? '' : 'This is policy, not an outage: retrying will not help.\n';
  const headers: Record<string, string> = {
    'X-Outgate-Reason': reason,
    'Proxy-Status': `outgate; error=${REFUSAL_TYPE[reason] ?? 'http_request_denied'}; details="${reason}"`,
  };
  if (challenge) headers['Proxy-Authenticate'] = 'Basic realm="outgate"';
  return {
    status: challenge ? 407 : reason === 'malformed' ? 400 : reason === 'limit' ? limitStatus : 403,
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
    headers: { 'Proxy-Status': `outgate; error=${FAILURE_TYPE[error.failure]}` },
    body: `${phrase}.\nThe policy lets it through: the trouble lies beyond outgate.\n`,
  };
}

/** The reply's header fields as a flat list of names and values. */
export function replyFields({ headers, body }: Reply): string[] {
  const fields = ['Content-Type', 'text/plain; charset=utf-8', 'Content-Length', `${Buffer.byteLength(body)}`];
  for (const name in headers) fields.push(name, headers[name] ?? '');
  return fields;
}

export function responseHead(status: number, phrase: string, fields: readonly string[]): string {
  let head = `HTTP/1.1 ${status} ${phrase}\r\n`;
  for (let index = 0; index < fields.length; index += 2) head += `${fields[index]}: ${fields[index + 1]}\r\n`;
  return `${head}\r\n`;
}

export function encodeReply(reply: Reply, connection: 'close' | 'keep-alive' = 'close'): Buffer {
  const fields = replyFields(reply);
  fields.push('Connection', connection);
  return Buffer.from(responseHead(reply.status, reply.phrase, fields) + reply.body);
}
