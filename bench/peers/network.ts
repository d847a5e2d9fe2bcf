import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { mkdtempSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packageFile } from '../../core/package-file.ts';
import { program } from '../programs.ts';

const ORIGIN = '198.51.100.10';
/** The servers that speak real TLS. Their names are listed with the others, which resolve to `ORIGIN`. */
export const SITE = { host: 'site.bench.test', address: '198.51.100.11' };
export const MODEL = { host: 'model.bench.test', address: '198.51.100.12' };
export const RESOLVER = '127.0.0.53';
export const SUBJECT_CORE = '0';
export const LOAD_CORE = '1';

const names = (label: string): string[] =>
  Array.from({ length: 1000 }, (_, index) => `${label}${String(index).padStart(3, '0')}.bench.test`);
export const ALLOWED = names('listed');
export const REFUSED = names('strays');

const folder = mkdtempSync(join(tmpdir(), 'outgate-bench-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));

export const pathTo = (name: string): string => join(folder, name);

export function write(name: string, content: string | Buffer | string[]): string {
  writeFileSync(pathTo(name), Array.isArray(content) ? `${content.join('\n')}\n` : content);
  return pathTo(name);
}

/** Its output goes to a file. It ends with the namespace, if not before. */
export function startOnCore(core: string, name: string, argv: string[]): ChildProcess {
  const log = openSync(pathTo(`${name}.out`), 'a');
  const child = spawn('taskset', ['--cpu-list', core, ...argv], {
    stdio: ['ignore', log, log],
    env: { PATH: process.env.PATH, HOME: folder, NODE_EXTRA_CA_CERTS: pathTo('origin-ca.pem') },
  });
  child.unref();
  return child;
}

/** The origins' authority and certificate, and the authority with which Squid and mitmproxy inspect. All are P-256. */
function makeCertificates(): void {
  const make = (name: string, ...options: string[]) => {
    const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', `${name}.key`];
    const request = ['req', '-x509', '-subj', `/CN=${name}`, '-out', `${name}.pem`, ...key, ...options];
    execFileSync(program('openssl'), request, { cwd: folder, stdio: 'ignore' });
  };
  for (const name of ['origin-ca', 'peer-ca']) make(name, '-addext', 'keyUsage=critical,keyCertSign');
  const extensions = ['basicConstraints=CA:false', `subjectAltName=DNS:${SITE.host},DNS:${MODEL.host}`];
  make('origin', '-CA', 'origin-ca.pem', '-CAkey', 'origin-ca.key', ...extensions.flatMap((text) => ['-addext', text]));
}

/** Gives the namespace an origin server, and a resolver that points every name at it. */
export function buildNetwork(): void {
  execFileSync('taskset', ['--all-tasks', '--cpu-list', '--pid', LOAD_CORE, String(process.pid)]);
  const ip = program('ip');
  execFileSync(ip, ['link', 'set', 'lo', 'up']);
  for (const address of [ORIGIN, SITE.address, MODEL.address]) {
    execFileSync(ip, ['address', 'add', `${address}/32`, 'dev', 'lo']);
  }
  // Closed connections would otherwise use up the ports, and slow whoever runs last.
  writeFileSync('/proc/sys/net/ipv4/tcp_max_tw_buckets', '0');
  execFileSync('mount', ['--bind', write('resolv.conf', [`nameserver ${RESOLVER}`]), '/etc/resolv.conf']);
  execFileSync('mount', ['-t', 'tmpfs', 'tmpfs', '/dev/shm']);

  makeCertificates();
  execFileSync(program('musl-gcc'), ['-O2', '-static', '-o', pathTo('load'), packageFile('bench/peers/load.c')]);
  // Waking a core that has gone idle is charged to the subject, and in a virtual machine can cost more than its work.
  startOnCore(LOAD_CORE, 'idle-loop', ['chrt', '--idle', '0', 'sh', '-c', 'while :; do :; done']);
  startOnCore(LOAD_CORE, 'origin', [pathTo('load'), 'origin', ORIGIN]);
  const answers = [`--address=/test/${ORIGIN}`, '--local=/test/', '--local-ttl=3600', `--listen-address=${RESOLVER}`];
  startOnCore(
    LOAD_CORE,
    'resolver',
    dnsmasq([...answers, ...[SITE, MODEL].map(({ host, address }) => `--address=/${host}/${address}`)]),
  );
}

export function dnsmasq(options: string[]): string[] {
  const alone = [
    '--keep-in-foreground',
    '--conf-file=/dev/null',
    '--pid-file=',
    '--no-resolv',
    '--no-hosts',
    '--bind-interfaces',
  ];
  return [program('dnsmasq'), ...alone, ...options];
}
