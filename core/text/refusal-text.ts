import type { Reason } from '../vocabulary.ts';

/** Each cause of a refusal or an exception in plain ASCII words, fit for an HTTP reason phrase as well as a report. */
export const REFUSAL_TEXT: Record<Exclude<Reason, 'listed'>, string> = {
  unlisted: 'not on the allowlist',
  'deny-rule': 'refused by a deny rule',
  port: 'not allowed on this port',
  origin: 'not allowed for this origin',
  'encrypted-dns': 'encrypted DNS, which bypasses the allowlist',
  'private-address': 'at a private or reserved address',
  'sni-mismatch': 'the TLS handshake or Host header does not name the allowed host',
  'address-mismatch': 'at an address that the resolver never gave for it',
  'outside-resolver': 'a DNS query sent to an outside resolver',
  unauthenticated: 'from a client that the policy does not name',
  malformed: 'malformed',
  limit: 'over a limit',
  request: 'not allowed with this method or path',
  package: 'not an allowed package',
  'not-inspected': 'not inspectable',
  approved: 'approved when asked',
  declined: 'not approved when asked',
};

/** Ends the detail of a `not-inspected` refusal that trusting the server's authority would mend. */
export const UNVERIFIED_SERVER = "the server's certificate cannot be verified";
