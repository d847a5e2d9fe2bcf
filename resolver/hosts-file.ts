import { isIP } from 'node:net';
import { join } from 'node:path';
import { isLocalhost, parseHost } from '../policy/host.ts';
import { wordsByLine } from './system-file.ts';

export const SYSTEM_HOSTS_FILE =
  process.platform === 'win32'
    ? join(process.env.SystemRoot ?? 'C:\\Windows', 'System32', 'drivers', 'etc', 'hosts')
    : '/etc/hosts';

const LOOPBACK = ['127.0.0.1', '::1'];

/** The names that are answered on this machine, and never asked upstream. */
export class HostsFile {
  readonly #addresses = new Map<string, Set<string>>();
  readonly #names = new Map<string, Set<string>>();

  constructor(text: string) {
    for (const [first = '', ...names] of wordsByLine(text)) {
      const address = isIP(first) ? parseHost(first) : undefined;
      if (!address) continue;
      for (const name of names.map((word) => parseHost(word))) {
        if (name?.kind !== 'name') continue;
        this.#addresses.set(name.text, (this.#addresses.get(name.text) ?? new Set<string>()).add(address.text));
        this.#names.set(address.text, (this.#names.get(address.text) ?? new Set<string>()).add(name.text));
      }
    }
  }

  addressesOf(name: string): string[] | undefined {
    // RFC 6761: whatever any file or server says.
    if (isLocalhost(name)) return LOOPBACK;
    const addresses = this.#addresses.get(name);
    return addresses && [...addresses];
  }

  namesAt(address: string): ReadonlySet<string> | undefined {
    return this.#names.get(address);
  }
}
