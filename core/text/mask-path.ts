// Many services put a credential in the path: bot tokens, webhooks, signed links. Events keep a path without them.

export const MASK = '***';
export const RECORDED_CHARACTERS = 512;
/** More is read than is recorded, so that a token which the cut would split is still recognised. */
const SCANNED_CHARACTERS = 1024;

/** Paths whose layout says where the credential is, however it is spelled. The first group is kept. */
const KNOWN_PLACES = [
  /(\/bot)\d+(?::|%3A)[^/]*/gi, // Telegram
  /(\/(?:services|workflows|triggers)\/)[TE][A-Z0-9]+\/.*/g, // Slack
  /(\/(?:webhooks|interactions)\/)\d+\/[^/]+/gi, // Discord
  /(\/with\/key\/)[^/]+/g, // IFTTT
  /(\/hooks\/catch\/).+/g, // Zapier
  /(\/)[^/:@]+:[^/@]+(?=@)/g, // user:password@
  /([/&,~][\w.-]*(?:token|key|secret|password|sig|signature|hmac|auth|session|sid)=)[^/&,]+/gi,
];
/** A segment that announces a credential, and the next one unless that is a plain word or a small number. */
const ANNOUNCED =
  /(\/(?:[a-z]*[_-]?(?:tokens?|secrets?|passwords?|keys?|hooks?)|auth|sig|signature|sessions?|reset|invite|verify)\/)(?!(?:[a-z_.-]{1,24}|\d{1,5}|v\d\w*)(?:\/|$))[^/]{6,}/gi;
const KNOWN_TOKEN =
  /\b(?:(?:sk|pk|rk|xai|gsk|hf|npm|pypi|glpat|gh[pousr]|github_pat|xox[a-z])[-_](?=[\w-]*[A-Z\d])[\w-]{20,}(?![\w.-])|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w.-]+|\d{6,12}:[\w-]{20,})/g;
/** A stretch of the alphabets that tokens are written in: hex, base32, base62 and base64. */
const CANDIDATE = /(?:[\w+=~-]|%[0-9a-f]{2}){12,}/gi;
const UUID = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}/i;
/** Where letters meet digits, or a capital follows a small letter. Words have few such places, and random text many. */
const CHANGE_OF_KIND = /[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])/g;
/** A capital that starts no word: no syllable follows it. */
const STRAY_CAPITAL = /[A-Z](?![a-z]{0,2}[aeiouy][a-z])(?<![AEIOU](?=[a-z]{2}))/g;
/** No credential fits in a path of short, plain words. */
const HARMLESS = /^(?:\/(?:[a-z_.-]{0,11}|v?\d{1,5}))*$/;

/** The part of a request's target that may be recorded: no query, no path parameters, and nothing that looks secret. */
export function maskPath(target: string): string {
  const end = target.search(/[?#;]/);
  let path = target.slice(0, end === -1 ? SCANNED_CHARACTERS : Math.min(end, SCANNED_CHARACTERS));
  if (!HARMLESS.test(path) || /\/(?:key|catch|\d+)\/./.test(path)) {
    for (const place of [...KNOWN_PLACES, ANNOUNCED]) path = path.replace(place, `$1${MASK}`);
    path = path.replace(KNOWN_TOKEN, MASK).replace(CANDIDATE, (text) => (looksRandom(text) ? MASK : text));
  }
  return path.slice(0, RECORDED_CHARACTERS);
}

/**
 * For a rule's path pattern. It replaces only what is certainly a credential, segment by segment, so that ids and
 * wildcards stay and the rule can still be read.
 */
export function maskPathPattern(pattern: string, mask: string): string {
  const masked = (secret: string) => secret.replace(/[^/]+/g, (segment) => (segment.includes('*') ? segment : mask));
  const inPlace = (found: string, kept: string) => kept + masked(found.slice(kept.length));
  return KNOWN_PLACES.reduce((path, place) => path.replace(place, inPlace), pattern).replace(KNOWN_TOKEN, mask);
}

function looksRandom(written: string): boolean {
  const text = written.replace(/%([0-9a-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  if (UUID.test(text)) return true;
  const changes = text.match(CHANGE_OF_KIND)?.length ?? 0;
  if (changes >= Math.max(4, text.length / 5)) return true;
  const isMixedCase = text.length >= 16 && /[a-z]/.test(text);
  if (isMixedCase && (text.match(STRAY_CAPITAL)?.length ?? 0) >= 3) return true;
  return (text.match(/[A-Za-z\d]{16,}/g) ?? []).some(isRandomRun);
}

/** Judges an unbroken run of 16 or more letters and digits. */
function isRandomRun(run: string): boolean {
  const capitals = run.match(/[A-Z]/g)?.length ?? 0;
  const isWordsAndNumber = /^[A-Za-z]+\d{0,4}$/.test(run);
  return run.length >= 40 || !isWordsAndNumber || capitals > run.length / 4 || /[b-df-hj-np-tv-xz]{6}/.test(run);
}
