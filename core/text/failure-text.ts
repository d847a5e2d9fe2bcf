import type { UpstreamFailure } from '../vocabulary.ts';

/** Each upstream failure in plain ASCII words, fit for a reply to the client as well as a report. */
export const FAILURE_TEXT: Record<UpstreamFailure, string> = {
  'no-such-name': 'the name has no address',
  'resolver-failed': 'the upstream resolver gave no answer',
  'connect-refused': 'the connection was refused',
  'connect-timeout': 'the connection timed out',
  unreachable: 'the address cannot be reached',
  'tls-failed': 'TLS could not be established',
  'bad-response': 'the reply was not valid HTTP',
  'upstream-reset': 'the connection was closed early',
  'parent-refused': 'the parent proxy would not carry it',
};
