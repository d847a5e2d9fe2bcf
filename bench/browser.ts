import { type Browser, chromium } from 'playwright-core';

const FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--no-proxy-server',
];

/** Chromium reaches only loopback and the given hosts, so that nothing it does by itself leaves the machine. */
export function launchChromium(executablePath: string, alsoReaches: string[] = []): Promise<Browser> {
  const exceptions = ['localhost', '127.0.0.1', ...alsoReaches].map((host) => `EXCLUDE ${host}`).join(', ');
  return chromium.launch({ executablePath, args: [...FLAGS, `--host-resolver-rules=MAP * ~NOTFOUND, ${exceptions}`] });
}
