import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { checkServerIdentity, connect, TLSSocket } from 'node:tls';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parseHost } from '../../../policy/host.ts';
import { CertificateAuthority } from '../../../proxy/tls/authority.ts';

/** Shakes hands with a server that has `served`'s certificate, as a client that wants `wanted` and trusts `ca`. */
async function handshake(authority, served, wanted = served, ca = authority.certificate) {
  const secureContext = authority.contextFor(parseHost(served));
  const server = createServer((socket) =>
    new TLSSocket(socket, { isServer: true, secureContext }).on('error', () => {}),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const client = connect({
    port: server.address().port,
    host: '127.0.0.1',
    ca,
    checkServerIdentity: (_, certificate) => checkServerIdentity(wanted, certificate),
  });
  onTestFinished(() => {
    client.destroy();
    server.close();
  });
  await once(client, 'secureConnect');
  return client.getPeerX509Certificate();
}

test.each(['api.allowed.test', `${'a'.repeat(63)}.${'b'.repeat(63)}.test`, '198.51.100.10'])(
  'a client that trusts the authority accepts its certificate for %s, and for no other host',
  async (host) => {
    const authority = CertificateAuthority.create();
    expect((await handshake(authority, host)).ca).toBe(false);
    await expect(handshake(authority, host, 'other.test')).rejects.toThrow(/altnames/);
  },
);

test('an IPv6 address is named as an address', async () => {
  const authority = CertificateAuthority.create();
  const { context } = authority.contextFor(parseHost('2001:db8::1'));
  expect(new X509Certificate(context.getCertificate()).checkIP('2001:db8::1')).toBe('2001:db8::1');
});

test('no authority vouches for another', async () => {
  const [one, other] = [CertificateAuthority.create(), CertificateAuthority.create()];
  await expect(handshake(one, 'a.test', 'a.test', other.certificate)).rejects.toThrow(/self.signed/);
});

test('a stored authority is the same after a restart, and shows no key', async () => {
  const pem = CertificateAuthority.createPem();
  const [before, after] = [CertificateAuthority.fromPem(pem, 'a'), CertificateAuthority.fromPem(pem, 'a')];
  expect(before.certificate).not.toContain('PRIVATE');
  expect((await handshake(after, 'a.test', 'a.test', before.certificate)).subjectAltName).toBe('DNS:a.test');
});

test('an unusable authority file is named with its cause', () => {
  const [key, certificate] = CertificateAuthority.createPem().split(/(?=-----BEGIN CERTIFICATE)/);
  const reading = (pem) => () => CertificateAuthority.fromPem(pem, 'ca.pem');
  expect(reading(key)).toThrow(/^ca.pem cannot be .* no certificate/);
  expect(reading(certificate)).toThrow('no unencrypted private key');
  expect(reading(key + CertificateAuthority.create().certificate)).toThrow('does not belong');
  expect(reading((certificate + key).replaceAll('\n', '\r\n'))).not.toThrow();
  vi.useFakeTimers({ now: Date.now() + 11 * 365 * 86_400_000 });
  onTestFinished(() => void vi.useRealTimers());
  expect(reading(key + certificate)).toThrow('it expired on');
});

test('a flood of names under one domain is limited, and leaves other hosts and known ones served', () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const authority = CertificateAuthority.create();
  const contextFor = (name) => authority.contextFor(parseHost(name));
  const flood = Array.from({ length: 2000 }, (_, index) => contextFor(`n${index}.wild.test`));
  expect(flood.filter(Boolean)).toHaveLength(256);
  expect(contextFor('n0.wild.test')).toBe(flood[0]);
  expect(contextFor('api.allowed.test')).toBeDefined();
  vi.advanceTimersByTime(40);
  expect(contextFor('later.wild.test')).toBeDefined();
  expect(contextFor('still-later.wild.test')).toBeUndefined();
});
