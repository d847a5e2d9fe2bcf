// The closed sets behind event fields and metric labels. Users' alerts match on them: add values, never rename.

export const CHANNELS = ['connect', 'http', 'https', 'socks', 'tcp', 'dns', 'packet'] as const;
export type Channel = (typeof CHANNELS)[number];

export const VERDICTS = ['allow', 'deny', 'would-deny'] as const;
export type Verdict = (typeof VERDICTS)[number];

export const REASONS = [
  'listed',
  'unlisted',
  'deny-rule',
  'port',
  'origin',
  'encrypted-dns',
  'private-address',
  'sni-mismatch',
  'address-mismatch',
  'outside-resolver',
  'unauthenticated',
  'malformed',
  'limit',
  'request',
  'package',
  'not-inspected',
  'approved',
  'declined',
] as const;
export type Reason = (typeof REASONS)[number];
export type RefusalReason = Exclude<Reason, 'listed' | 'approved'>;

/** A tunnel's requests were read, or else why not: inspection was off, it was not HTTP, or its server was unverified. */
export const INSPECTIONS = ['inspected', 'off', 'not-http', 'unverified'] as const;
export type InspectionResult = (typeof INSPECTIONS)[number];

export const ORIGINS = ['agent', 'runtime', 'unknown'] as const;
export type Origin = (typeof ORIGINS)[number];
export type KnownOrigin = Exclude<Origin, 'unknown'>;

export function perOrigin<Value>(create: (origin: Origin) => Value): Record<Origin, Value> {
  return Object.fromEntries(ORIGINS.map((origin) => [origin, create(origin)])) as Record<Origin, Value>;
}

export const CATEGORIES = [
  'model',
  'messaging',
  'package-registry',
  'encrypted-dns',
  'telemetry',
  'update',
  'other',
] as const;
export type Category = (typeof CATEGORIES)[number];

export const MODES = ['enforce', 'observe'] as const;
export type Mode = (typeof MODES)[number];

/** Trouble on the far side of an allowed attempt. None of these is a refusal. */
export const UPSTREAM_FAILURES = [
  'no-such-name',
  'resolver-failed',
  'connect-refused',
  'connect-timeout',
  'unreachable',
  'tls-failed',
  'bad-response',
  'upstream-reset',
  'parent-refused',
] as const;
export type UpstreamFailure = (typeof UPSTREAM_FAILURES)[number];

/** How an allowed attempt ended. `refused` is a later refusal of it, which has an event of its own. */
export const ENDINGS = ['closed', 'client-reset', 'refused', 'shutdown', ...UPSTREAM_FAILURES] as const;
export type Ending = (typeof ENDINGS)[number];
