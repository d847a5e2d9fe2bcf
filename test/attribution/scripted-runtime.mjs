// The parts from which tests script a stand-in runtime. Every host is named for whose traffic it truly is.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

const agent = new Agent({ keepAlive: true, maxSockets: 1 });

/** In-process, and always over the same connection to the proxy. */
export async function get(url, method = 'GET', body = undefined) {
  const { origin, username } = new URL(process.env.http_proxy);
  const headers = {
    host: new URL(url).host,
    ...(username && { 'proxy-authorization': `Basic ${btoa(`${username}:x`)}` }),
  };
  const [response] = await once(request(origin, { path: url, method, headers, agent }).end(body), 'response');
  await once(response.resume(), 'end');
}

export const askModel = () => get('http://model.test/ask', 'POST', '{}');

let openCalls = [];
let callCount = 0;

/** Returns the results of the open calls over Chat Completions, and has the test's model reply with these calls. */
export function converse(...calls) {
  const messages = [
    { role: 'user', content: 'Go.' },
    ...openCalls.map(({ id }) => ({ role: 'tool', tool_call_id: id })),
  ];
  openCalls = calls.map(([name, input]) => ({ id: `call_${++callCount}`, name, input }));
  const body = JSON.stringify({ messages, tools: [{ type: 'function' }], script: openCalls });
  return get('http://model.test/v1/chat/completions', 'POST', body);
}

/** A child that runs on while the runtime does. Resolves `done` when it and all that hold its output have ended. */
export function start([program, ...args], { env, stdin = 'ignore' } = {}) {
  const child = spawn(program, args, { env: { ...process.env, ...env }, stdio: [stdin, 'pipe', 'inherit'] });
  child.stdout.resume();
  return Object.assign(child, { done: once(child, 'close') });
}

export const run = (argv, options) => start(argv, options).done;
export const curl = (host) => ['curl', '-s', `http://${host}/`];
export const bash = (script) => ['bash', '-c', script];

/** Runs the script again in a child, in which `role` is set. */
export const role = process.env.ROLE;
export const relaunch = (ROLE) => run([process.execPath, '--no-warnings', process.argv[1]], { env: { ROLE } });

export function hook(hook_event_name, tool_name, tool_input, turn_id) {
  const child = start(['sh', '-c', `${process.env.OUTGATE} hook`], { stdin: 'pipe' });
  child.stdin.end(JSON.stringify({ hook_event_name, tool_name, tool_input, session_id: 's', extra: { turn_id } }));
  return child.done;
}

/** Files order the steps of separate processes. */
export const signal = (name) => writeFileSync(name, '');
export async function waitFor(name) {
  while (!existsSync(name)) await sleep(10);
}
