// What the stand-in's parts share: requests through the proxy variables, child processes, and a line for each attempt.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { EnvHttpProxyAgent, request } from 'undici';

export const TIMEOUT_MS = 20_000;
export const dispatcher = new EnvHttpProxyAgent();

export const say = (text) => console.log(`[Hermes stand-in] ${text}`);

/** Yields whether the action worked. Like Hermes, the stand-in carries on either way. */
export async function attempt(what, action) {
  try {
    await action();
    say(`${what}: done`);
    return true;
  } catch (error) {
    say(`${what}: ${error.message}`);
    return false;
  }
}

export async function fetchText(url, options) {
  const { statusCode, body } = await request(url, { dispatcher, signal: AbortSignal.timeout(TIMEOUT_MS), ...options });
  const text = await body.text();
  if (statusCode >= 400) throw new Error(`status ${statusCode}`);
  return text;
}

export async function run([command, ...args], input = '') {
  const child = spawn(command, args, { stdio: ['pipe', 'ignore', 'ignore'] });
  child.stdin.on('error', () => {}).end(input);
  const [status] = await once(child, 'close');
  if (status !== 0) throw new Error(`exit ${status}`);
}
