import { createHash, timingSafeEqual } from 'node:crypto';
import { isIP } from 'node:net';
import type { onRequestHookHandler } from 'fastify';
import { isLoopback } from '../../core/endpoint.ts';

/** The page shows text that the agent wrote, so it may run nothing and load nothing but its own files. */
const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "font-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

export const SECURITY_HEADERS = {
  'content-security-policy': CONTENT_SECURITY_POLICY,
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

/**
 * A web page can point a name of its own at this server and then read from it (DNS rebinding). That takes a name,
 * so only the names that the operator gave are served. Off loopback any address is served too, since NAT hides ours.
 */
export function hostGuard(names: readonly string[], onLoopback: boolean): onRequestHookHandler {
  const known = new Set(['localhost', ...names.map((name) => hostnameOf(name) ?? name)]);
  const isOurs = (host: string) => known.has(host) || (isIP(host) !== 0 && (!onLoopback || isLoopback(host)));
  return (request, reply, done) => {
    const host = hostnameOf(request.headers.host ?? '');
    if (host !== undefined && isOurs(host)) return done();
    reply.code(403).send({ error: 'This Host is not served. To use a name, start outgate with --admin-host NAME.' });
  };
}

function hostnameOf(authority: string): string | undefined {
  const [, address, name] = /^(?:\[([\d:a-f.]+)\]|([\w.-]+?)\.?)(?::\d+)?$/.exec(authority.toLowerCase()) ?? [];
  return address ?? name;
}

/**
 * Programs send the token as a bearer, and browsers as the password of their own sign-in prompt. A cookie would also
 * go to every other port of this host, where the agent may be listening.
 */
export function tokenGuard(token: string | undefined): onRequestHookHandler {
  if (token === undefined) return (_request, _reply, done) => done();
  return (request, reply, done) => {
    if (isSameSecret(offeredToken(request.headers.authorization), token)) return done();
    reply
      .code(401)
      .header('www-authenticate', ['Basic realm="outgate", charset="UTF-8"', 'Bearer realm="outgate"'])
      .send({ error: 'Send the admin token as a bearer, or as the password with any user name.' });
  };
}

function offeredToken(authorization = ''): string {
  const [, scheme = '', value = ''] = /^(bearer|basic) +(.+)$/i.exec(authorization) ?? [];
  if (scheme.toLowerCase() !== 'basic') return value;
  const pair = Buffer.from(value, 'base64').toString();
  return pair.slice(pair.indexOf(':') + 1);
}

/** Compares digests, so that the time it takes shows neither the secret's length nor how much of it matched. */
export function isSameSecret(offered: string, secret: string): boolean {
  const digest = (text: string) => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(offered), digest(secret));
}
