import { parseAuthority, parseHost } from '../../policy/host.ts';
import { parsePolicy } from '../../policy/parse.ts';
import { inProcess } from '../support/in-process.ts';

export const host = (text) => parseHost(text);

export function request(authority, fields = {}) {
  return { ...parseAuthority(authority, 443), origin: 'unknown', ...fields };
}

/** `deny port`, or `passes` where a check had no objection. */
export function brief(decision) {
  return decision ? `${decision.verdict} ${decision.reason}` : 'passes';
}

/** The error that a policy gets. */
export function errorOf(text, overrides = {}) {
  try {
    parsePolicy(text, overrides);
  } catch (error) {
    return error.message;
  }
  throw new Error(`This policy was accepted:\n${text}`);
}

/** `GET https://a.test/x`, with the path exactly as it is written. */
export function httpRequest(line, { headers, ...fields } = {}) {
  const [, method, scheme, authority, target] = /^(\S+) (https?):\/\/([^/]+)(.*)$/s.exec(line);
  const destination = parseAuthority(authority, scheme === 'http' ? 80 : 443);
  return { ...destination, origin: 'unknown', http: { method, target, headers }, ...fields };
}

/** Runs a command in this process and that folder. Calls must not overlap. */
export async function runCommand([name, ...args], { cwd = process.cwd() } = {}) {
  const before = process.cwd();
  process.chdir(cwd);
  try {
    return await inProcess(name, ...args);
  } finally {
    process.chdir(before);
  }
}
