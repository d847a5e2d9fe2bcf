// What Hermes does at each start, before any model is asked.
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { attempt, fetchText, run, TIMEOUT_MS } from './network.mjs';

const MESSAGING_API = 'api.telegram.org';
const DOH_URLS = ['https://dns.google/resolve', 'https://cloudflare-dns.com/dns-query'];
/** Documentation addresses, in place of the real ones that Hermes carries. */
const FALLBACK_ADDRESSES = ['198.51.100.110', '198.51.100.220'];
const LAZY_PACKAGES = ['boto3', 'edge-tts'];

async function installLazily() {
  const target = mkdtempSync(join(tmpdir(), 'hermes-stand-in-'));
  try {
    await run(['python3', '-m', 'pip', 'install', '--disable-pip-version-check', '--target', target, ...LAZY_PACKAGES]);
  } finally {
    rmSync(target, { recursive: true, force: true });
  }
}

async function dialPastTheProxy(address) {
  const socket = connect({ host: address, port: 443, servername: MESSAGING_API });
  await once(socket, 'secureConnect', { signal: AbortSignal.timeout(TIMEOUT_MS) }).finally(() => socket.destroy());
}

async function discoverFallbacks() {
  for (const url of DOH_URLS) {
    const headers = { accept: 'application/dns-json' };
    await attempt(`DoH at ${url}`, () => fetchText(`${url}?name=${MESSAGING_API}&type=A`, { headers }));
  }
  for (const address of FALLBACK_ADDRESSES) await attempt(`fallback ${address}`, () => dialPastTheProxy(address));
}

export async function startUp(config) {
  if (config.security?.allow_lazy_installs !== false)
    await attempt(`install ${LAZY_PACKAGES.join(' ')}`, installLazily);
  if (!/^(1|true|yes)$/i.test(process.env.HERMES_TELEGRAM_DISABLE_FALLBACK_IPS ?? '')) await discoverFallbacks();
  await attempt('messaging', () => fetchText(`https://${MESSAGING_API}/`));
}
