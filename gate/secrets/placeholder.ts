import { createHash } from 'node:crypto';

/** The public starts of well-known credentials. Clients check them, and some choose how to log in by them. */
const VENDOR_PREFIX =
  /^(?:sk-ant-[a-z]{3,5}\d\d-|sk-(?:proj-|svcacct-|admin-|or-v1-)?|[sprw]k_(?:live|test)_|github_pat_|gh[pousr]_|gl[a-z]{2,4}-|xox[a-z]-|xapp-|xai-|gsk_|hf_|npm_|pypi-|AIza|ya29\.|pplx-|nvapi-|r8_|tvly-|lin_api_|ntn_|dop_v1_|SG\.)/;
const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const JWT = /^eyJ[\w-]+\.eyJ[\w-]+\.[\w-]*$/;
const TELEGRAM_BOT = /^(\d{5,16}):[\w-]{20,}$/;
/** Makes a placeholder easy to recognise in a log or a file. */
const MARK = 'outgate0';
/** A placeholder must never occur by chance, so a short secret gets a longer one. */
const LEAST_BODY = 20;
/** The start of the year 2100, so that no client tries to refresh the token. */
const FAR_EXPIRY = 4_102_444_800;

/**
 * What the command holds in place of a secret. It shows the secret's kind and length, and depends on nothing else in
 * it. So it is the same in every run and on every replica, and a file in which a tool saved it stays good.
 */
export function placeholderFor(name: string, value: string): string {
  const hex = (length: number) =>
    createHash('shake256', { outputLength: length }).update(`outgate ${name}`).digest('hex').slice(0, length);
  const after = (prefix: string) =>
    prefix + MARK + hex(Math.max(LEAST_BODY, Buffer.byteLength(value) - prefix.length) - MARK.length);

  if (UUID.test(value)) return hex(30).replace(/(.{8})(.{4})(.{3})(.{3})/, '$1-$2-4$3-8$4-');
  if (/^[0-9a-f]{20,}$/.test(value)) return hex(value.length);
  if (/^[0-9A-F]{20,}$/.test(value)) return hex(value.length).toUpperCase();
  const [, botId] = TELEGRAM_BOT.exec(value) ?? [];
  if (botId) return after(`${'1'.padEnd(botId.length, '0')}:`);
  if (JWT.test(value)) {
    const parts = [{ alg: 'HS256', typ: 'JWT' }, { exp: FAR_EXPIRY }].map((part) => JSON.stringify(part));
    return after(parts.map((part) => `${Buffer.from(part).toString('base64url')}.`).join(''));
  }
  return after(VENDOR_PREFIX.exec(value)?.[0] ?? '');
}
