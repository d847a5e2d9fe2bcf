import { X509Certificate } from 'node:crypto';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { trustedRoots, trustFiles, trustVariables } from '../../sandbox/trust.ts';
import { scratch } from '../support/scratch.ts';

/** The bundles treat a certificate as opaque, so a framed name stands in for one. */
function certificate(name: string) {
  const signed = Buffer.from(name.padEnd(300, '.'));
  const body = Buffer.concat([Buffer.of(0x30, 0x82, 1, 45, 0xa0), signed, Buffer.of(0x30, 0)]);
  const der = Buffer.concat([Buffer.of(0x30, 0x82, 1, 51), body]);
  return { der, pem: `-----BEGIN CERTIFICATE-----\n${der.toString('base64')}\n-----END CERTIFICATE-----\n` };
}
const ours = certificate('ours');
const company = certificate('company');
const holds = (pem, { der }) => pem.replaceAll('\n', '').includes(der.toString('base64'));

test('the bundle holds our authority and the public roots, and the extra file only ours', () => {
  const files = trustFiles(ours.pem, { HOME: scratch() });
  const [first, ...others] = files['bundle.pem'].match(/-----BEGIN.*?END CERTIFICATE-----/gs);
  expect(holds(first, ours)).toBe(true);
  expect(others.filter((pem) => new X509Certificate(pem).ca).length).toBeGreaterThan(50);
  expect(holds(files['extra.pem'], ours)).toBe(true);
  expect(files['extra.pem'].length).toBeLessThan(20_000);
});

test.each([
  ['SSL_CERT_FILE', {}],
  ['NODE_EXTRA_CA_CERTS', {}],
  ['REQUESTS_CA_BUNDLE', {}],
  ['.npmrc', { '.npmrc': 'fund=false\r\ncafile=~/company.pem\r\n' }],
  ['.gitconfig', { '.gitconfig': '[http]\n\tsslcainfo = "~/company.pem"\n' }],
  ['pip.conf', { '.config/pip/pip.conf': '[global]\ncert = ~/company.pem \n' }],
])("the caller's root in %s is kept, and the key beside it is not copied", (name, settings) => {
  const key = '-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n-----END PRIVATE KEY-----\n';
  const HOME = scratch({ 'company.pem': key + company.pem.replaceAll('\n', '\r\n'), ...settings });
  const files = trustFiles(ours.pem, { HOME, [name]: join(HOME, 'company.pem') });
  expect([holds(files['bundle.pem'], company), holds(files['extra.pem'], company)]).toEqual([true, true]);
  expect(files['cacerts.jks'].includes(company.der)).toBe(true);
  expect(files['bundle.pem']).not.toContain('PRIVATE');
});

test("a root in Java's own store is kept, as are the caller's Java options", () => {
  const store = trustFiles(company.pem, {})['cacerts.jks'];
  const JAVA_HOME = scratch({ 'lib/security/cacerts': store });
  expect(trustFiles(ours.pem, { JAVA_HOME })['cacerts.jks'].includes(company.der)).toBe(true);
  expect(trustVariables('/a b', { JAVA_TOOL_OPTIONS: '-Xmx1g' }).JAVA_TOOL_OPTIONS).toBe(
    '-Xmx1g -Djavax.net.ssl.trustStore="/a b/cacerts.jks"',
  );
});

test("outgate verifies servers against the roots in SSL_CERT_DIR and in Java's own store, and against no stranger's", () => {
  const SSL_CERT_DIR = `/no/such/folder:${scratch({ '1a2b3c4d.0': company.pem })}`;
  const JAVA_HOME = scratch({ 'lib/security/cacerts': trustFiles(company.pem, {})['cacerts.jks'] });
  const trusted = [{ SSL_CERT_DIR }, { JAVA_HOME }, {}].map((env) => holds(trustedRoots(env), company));
  expect(trusted).toEqual([true, true, false]);
});

test('a variable that names no readable file is passed over', () => {
  const env = { SSL_CERT_FILE: '/no/such/file', CURL_CA_BUNDLE: scratch(), PIP_CERT: '', CONDA_SSL_VERIFY: 'true' };
  expect(trustFiles(ours.pem, env)).toEqual(trustFiles(ours.pem, {}));
});
