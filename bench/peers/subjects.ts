// Each subject has one core, the same 1,000 names, and a log line for every decision.
import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { packageFile } from '../../core/package-file.ts';
import { program } from '../programs.ts';
import { ALLOWED, dnsmasq, MODEL, pathTo, RESOLVER, SITE, SUBJECT_CORE, startOnCore, write } from './network.ts';

const START_TIME_LIMIT_MS = 30_000;
const LISTED = [...ALLOWED, SITE.host, MODEL.host];

export interface Subject {
  name: string;
  /** A resolver's, or a proxy's. outgate's resolver is on the next port. */
  port: number;
  process: ChildProcess;
}

let nextPort = 3000;

async function start(name: string, commandFor: (port: number) => string[]): Promise<Subject> {
  nextPort += 10;
  const port = nextPort;
  const process = startOnCore(SUBJECT_CORE, `${port}`, commandFor(port));
  for (
    const deadline = Date.now() + START_TIME_LIMIT_MS;
    Date.now() < deadline && process.exitCode === null;
    await sleep(5)
  ) {
    const probe = connect(port, '127.0.0.1');
    const isListening = await once(probe, 'connect').then(Boolean, () => false);
    probe.destroy();
    if (isListening) return { name, port, process };
  }
  throw new Error(`${name} did not start:\n${readFileSync(pathTo(`${port}.out`), 'utf8').slice(-2000)}`);
}

export async function stop({ process }: Subject): Promise<void> {
  process.ref();
  process.kill('SIGKILL');
  await once(process, 'exit');
}

export function startOutgate(name: string, flags: string[], node = process.execPath): Promise<Subject> {
  const policy = write('outgate.yaml', [
    `catalog: { model: [${MODEL.host}] }`,
    'allow:',
    ...LISTED.map((host) => `  - ${host}`),
  ]);
  return start(name, (port) => [
    ...[node, packageFile('dist/cli/main.js'), 'serve', '--policy', policy, '--data', pathTo(`data-${port}`)],
    ...['--proxy', `127.0.0.1:${port}`, '--dns', `127.0.0.1:${port + 1}`, '--admin', `127.0.0.1:${port + 2}`],
    ...['--upstream-dns', RESOLVER, ...flags],
  ]);
}

/** A rate that was bought with lost events or log lines does not count. */
export async function checkNothingLost({ port }: Subject): Promise<void> {
  const metrics = await (await fetch(`http://127.0.0.1:${port + 2}/metrics`)).text();
  for (const name of ['outgate_events_dropped_total', 'outgate_log_lines_dropped_total']) {
    if (!metrics.includes(`\n${name} 0\n`)) throw new Error(`${name} is not 0, so the rates do not count`);
  }
}

export function startSquid(name = 'Squid', portOptions = '', more: string[] = []): Promise<Subject> {
  const settings = (port: number) => [
    `http_port 127.0.0.1:${port} ${portOptions}`,
    ...more,
    `acl listed dstdomain -n "${write('names', LISTED)}"`,
    'acl web port 80 443',
    'http_access allow listed web',
    'http_access deny all',
    'cache deny all',
    'cache_mem 0',
    'ipcache_size 4096',
    'max_filedescriptors 16384',
    'pinger_enable off',
    'pid_filename none',
    'visible_hostname squid.test',
    `dns_nameservers ${RESOLVER}`,
    `access_log stdio:${pathTo('squid.log')}`,
    'cache_log /dev/stderr',
  ];
  return start(name, (port) => [program('squid'), '-N', '-f', write('squid.conf', settings(port))]);
}

export function startBumpingSquid(): Promise<Subject> {
  const authority = `tls-cert=${pathTo('peer-ca.pem')} tls-key=${pathTo('peer-ca.key')}`;
  return startSquid('Squid with ssl_bump', `ssl-bump generate-host-certificates=on ${authority}`, [
    `sslcrtd_program ${program('squid-certgen')}`,
    `tls_outgoing_options cafile=${pathTo('origin-ca.pem')}`,
    'acl first at_step SslBump1',
    'ssl_bump peek first',
    'ssl_bump bump all',
  ]);
}

/** mitmproxy has no allowlist. It prints a line for each request, and streams large bodies. */
export function startMitmproxy(): Promise<Subject> {
  const authority = ['peer-ca.key', 'peer-ca.pem'].map((name) => readFileSync(pathTo(name), 'utf8'));
  write('mitmproxy-ca.pem', authority);
  const settings = [
    `confdir=${pathTo('.')}`,
    `ssl_verify_upstream_trusted_ca=${pathTo('origin-ca.pem')}`,
    'stream_large_bodies=64k',
  ].flatMap((setting) => ['--set', setting]);
  return start('mitmproxy', (port) => [program('mitmdump'), '--mode', `regular@127.0.0.1:${port}`, ...settings]);
}

export function startTinyproxy(): Promise<Subject> {
  const settings = (port: number) => [
    `Port ${port}`,
    'Listen 127.0.0.1',
    'MaxClients 1000',
    'Timeout 60',
    `Filter "${write('names', LISTED)}"`,
    'FilterType fnmatch',
    'FilterDefaultDeny Yes',
    'ConnectPort 443',
    'LogLevel Connect',
  ];
  return start('tinyproxy', (port) => [program('tinyproxy'), '-d', '-c', write('tinyproxy.conf', settings(port))]);
}

export function startHttpProxy(): Promise<Subject> {
  const server = packageFile('dist/bench/peers/http-proxy-server.js');
  return start('http-proxy', (port) => [process.execPath, server, `${port}`, write('names', LISTED)]);
}

export function startDnsmasq(): Promise<Subject> {
  const forwards = write('dnsmasq.conf', ['address=/#/', ...ALLOWED.map((host) => `server=/${host}/${RESOLVER}`)]);
  const settings = [
    `--conf-file=${forwards}`,
    '--cache-size=10000',
    '--log-queries',
    `--log-facility=${pathTo('dnsmasq.log')}`,
  ];
  return start('dnsmasq', (port) => dnsmasq([`--port=${port}`, '--listen-address=127.0.0.1', ...settings]));
}

export function startUnbound(): Promise<Subject> {
  const settings = (port: number) => [
    `server: interface: 127.0.0.1@${port} username: "" chroot: "" pidfile: "" use-syslog: no log-replies: yes`,
    'module-config: iterator do-not-query-localhost: no local-zone: . always_nxdomain',
    ...ALLOWED.map((host) => `local-zone: ${host} always_transparent`),
    `forward-zone: name: . forward-addr: ${RESOLVER}`,
  ];
  return start('Unbound', (port) => [program('unbound'), '-d', '-c', write('unbound.conf', settings(port))]);
}
