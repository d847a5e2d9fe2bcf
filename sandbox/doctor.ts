// `doctor`: builds a real sandbox and tries it, since settings alone do not tell.
import { closeSync } from 'node:fs';
import { landlockScopesSignals } from '../linux/landlock.ts';
import { InitProcess } from './init-process.ts';
import { socketsToMask } from './masked-sockets.ts';
import { checkSystem, findProgram, LOAD_MODULES, PROGRAMS, SandboxError } from './requirements.ts';
import { Sandbox } from './sandbox.ts';

export interface CheckResult {
  status: 'ok' | 'note' | 'fail';
  text: string;
  fix?: string;
}

/** A documentation address. Nothing leaves the sandbox in any case. */
const PROBE_ADDRESS = '198.51.100.1';
const PROBE = `
  require('dgram').createSocket('udp4').unref().send('', 9, '${PROBE_ADDRESS}', () => {});
  require('net').connect(9, '${PROBE_ADDRESS}').on('error', () => {}).resume();`;

const ok = (text: string): CheckResult => ({ status: 'ok', text });

async function attempt(check: () => CheckResult[] | Promise<CheckResult[]>): Promise<CheckResult[]> {
  try {
    return await check();
  } catch (error) {
    if (error instanceof SandboxError) return [{ status: 'fail', text: error.message, fix: error.fix }];
    throw error;
  }
}

async function trySandbox(): Promise<CheckResult[]> {
  const plan = { hostPorts: [], readOnly: [], hidden: [], masked: socketsToMask(process.env), unmasked: [] };
  const init = new InitProcess();
  const sandbox = await Sandbox.build(init, plan).catch(async (error) => {
    await init.end();
    throw error;
  });
  const seen = { connection: false, packet: false };
  await sandbox.serve({
    proxy: (connection) => connection.destroy(),
    dnsTcp: (socket) => socket.destroy(),
    dnsUdp: async (fd) => closeSync(fd),
    usage() {},
    started() {},
    warn() {},
    onError() {},
    captured(connection, peer) {
      seen.connection = peer.remoteAddress === PROBE_ADDRESS;
      connection.destroy();
    },
    rejected({ target }) {
      seen.packet = target?.address === PROBE_ADDRESS;
    },
  });
  const env = { LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH ?? '' };
  await (await sandbox.startCommand([process.execPath, '-e', PROBE], env)).exited;
  await sandbox.close();

  const tried = (passed: boolean, what: string): CheckResult =>
    passed ? ok(`${what} was seen and refused`) : { status: 'fail', text: `${what} was not seen`, fix: LOAD_MODULES };
  return [
    ok('namespaces, mounts and packet rules were set up'),
    tried(seen.connection, 'a direct connection from inside'),
    tried(seen.packet, 'a datagram from inside'),
    sandbox.hasIpv6
      ? ok('IPv6 is covered too')
      : { status: 'note', text: 'this kernel has no IPv6, so the sandbox has none' },
    ...limits(),
  ];
}

function limits(): CheckResult[] {
  const notes: CheckResult[] = [];
  if (!landlockScopesSignals()) {
    notes.push({
      status: 'note',
      text: 'without Landlock signal scopes, `kill -9 0` inside also ends outgate, and with it the sandbox',
      fix: 'Linux 6.12 or later, with Landlock among its security modules.',
    });
  }
  if (process.getuid?.() === 0) {
    notes.push({
      status: 'note',
      text: "as root, the command may write every file, and a runtime's own bubblewrap cannot mount /proc",
      fix: 'Run outgate as an ordinary user.',
    });
  }
  return notes;
}

export async function checkMachine(): Promise<CheckResult[]> {
  const passed = (results: CheckResult[]): boolean => results.every(({ status }) => status !== 'fail');
  const results = await attempt(() => {
    checkSystem();
    return [ok(`Linux on ${process.arch}, Node ${process.versions.node}`)];
  });
  if (!passed(results)) return results;
  for (const name of PROGRAMS) results.push(...(await attempt(() => [ok(findProgram(name))])));
  return passed(results) ? [...results, ...(await attempt(trySandbox))] : results;
}
