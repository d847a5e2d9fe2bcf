import { describe, expect, test } from 'vitest';
import { packageInTarget } from '../../../policy/packages/package-url.ts';
import { registryPreamble } from '../../../policy/packages/preamble.ts';
import { parsePolicy } from '../../../policy/parse.ts';
import { brief, httpRequest } from '../asking.ts';

const HASHED = `/packages/ab/cd/${'e'.repeat(60)}`;

/** Ecosystem, path, name, the version of a download, and whether the path shows it on an unknown host too. */
const URLS = [
  ['PyPI', '/simple/Typing_Extensions/', 'typing-extensions', undefined, true],
  ['PyPI', '/root/pypi/+simple/boto3/', 'boto3', undefined, true],
  ['PyPI', '/simple/boto3', 'boto3', undefined, false],
  ['PyPI', '/pypi/boto3/1.34.0/json', 'boto3', undefined, true],
  ['PyPI', `${HASHED}/zope.interface-6.1-cp312-cp312-manylinux_2_17_x86_64.whl`, 'zope-interface', '6.1', true],
  ['PyPI', `${HASHED}/boto3-1.34.0-py3-none-any.whl.metadata`, 'boto3', undefined, true],
  ['PyPI', `${HASHED}/python-dateutil-2.9.0.post0.tar.gz`, 'python-dateutil', '2.9.0.post0', true],
  ['PyPI', '/whl/cpu/torch-2.3.0%2Bcpu-cp312-cp312-linux_x86_64.whl', 'torch', '2.3.0+cpu', true],
  ['PyPI', '/whl/cpu/torch/', 'torch', undefined, false],
  ['npm', '/left-pad?write=true', 'left-pad', undefined, false],
  ['npm', '/left-pad/latest', 'left-pad', undefined, false],
  ['npm', '/@scope%2fname', '@scope/name', undefined, true],
  ['npm', '/@scope/name/1.0.0', '@scope/name', undefined, false],
  ['npm', '/-/package/@scope%2Fname/dist-tags', '@scope/name', undefined, false],
  ['npm', '/artifactory/api/npm/remote/left-pad', 'left-pad', undefined, false],
  ['npm', '/base-64/-/base-64-1.0.0-rc.1.tgz', 'base-64', '1.0.0-rc.1', true],
  ['npm', '/repository/mirror/@scope/name/-/name-2.0.0.tgz', '@scope/name', '2.0.0', true],
  ['crates.io', '/se/rd/serde_json', 'serde_json', undefined, false],
  ['crates.io', '/3/s/syn', 'syn', undefined, false],
  ['crates.io', '/2/cc', 'cc', undefined, false],
  ['crates.io', '/crates/serde/1.0.200/download', 'serde', '1.0.200', true],
  ['crates.io', '/crates/sha-1/sha-1-0.10.1.crate', 'sha-1', '0.10.1', true],
  ['Go modules', '/example.test/!burnt!sushi/toml/@v/list', 'example.test/BurntSushi/toml', undefined, true],
  ['Go modules', '/example.test/mod/v2/@v/v2.1.0.mod', 'example.test/mod/v2', undefined, true],
  ['Go modules', '/api/go/example.test/%21mod/@v/v1.2.3.zip', 'example.test/Mod', 'v1.2.3', true],
  ['Go modules', '/sumdb/sum.test/lookup/example.test/mod@v1.2.3', 'example.test/mod', undefined, false],
  ['RubyGems', '/info/rake', 'rake', undefined, false],
  ['RubyGems', '/quick/Marshal.4.8/net-http-0.4.1.gemspec.rz', 'net-http', undefined, true],
  ['RubyGems', '/gems/nokogiri-1.16.0-x86_64-linux.gem', 'nokogiri', '1.16.0', true],
  ['Maven', '/maven2/org/example/core/maven-metadata.xml', 'org.example:core', undefined, true],
  ['Maven', '/maven2/org/example/core/1.0/core-1.0.pom', 'org.example:core', undefined, true],
  ['Maven', '/maven2/org/example/core/1.0/core-1.0.jar.sha1', 'org.example:core', undefined, false],
  ['Maven', '/repository/central/junit/junit/4.13/junit-4.13-sources.jar', 'junit:junit', '4.13', true],
  ['Maven', `/org.example/plugin/1.0/${'a'.repeat(64)}/plugin-1.0.jar`, 'org.example:plugin', '1.0', true],
  [
    'Debian',
    '/debian/pool/main/g/gcc-12/g%2b%2b-12_12.2.0-14%7edeb12u1_amd64.deb',
    'g++-12',
    '12.2.0-14~deb12u1',
    true,
  ],
  ['Debian', '/debian/pool/main/j/jq/jq_1.6.orig.tar.gz', 'jq', '1.6', false],
  ['Alpine', '/alpine/v3.20/main/x86_64/font-adobe-100dpi-1.0.4-r2.apk', 'font-adobe-100dpi', '1.0.4-r2', true],
  ['conda', '/a-channel/linux-64/python-dateutil-2.9.0-pyhd8ed1ab_0.conda', 'python-dateutil', '2.9.0', true],
  ['conda', '/pkgs/main/noarch/six-1.16.0-py_0.tar.bz2', 'six', '1.16.0', true],
];

const onMirror = (rules, line) =>
  brief(parsePolicy(rules).decide(httpRequest(line.replace(' ', ' https://mirror.test'))));
const listing = (...packages) => JSON.stringify({ allow: [{ host: 'mirror.test', packages }] });
const denying = (...packages) => JSON.stringify({ allow: ['mirror.test'], deny: [{ host: 'mirror.test', packages }] });

test.each(URLS)('on %s, %s is %s, version %s', (ecosystem, path, name, version, isDistinctive) => {
  const expected = { ecosystem, name, version, isDownload: version !== undefined };
  expect(packageInTarget(path, ecosystem)).toEqual(expected);
  expect(packageInTarget(path)).toEqual(isDistinctive ? expected : undefined);
  expect(parsePolicy(listing('other')).packageOf(httpRequest(`GET https://mirror.test${path}`))).toEqual(expected);
  expect(
    [listing(name), listing('other'), denying(name), denying('other')].map((rules) => onMirror(rules, `GET ${path}`)),
  ).toEqual(['allow listed', 'deny package', 'deny deny-rule', 'allow listed']);
});

test.each([
  '/docs/simple.html',
  '/@someone',
  '/releases/tool-1.0.tar.gz',
  '/info/about',
  '/app/v1/app.jar',
  '/a/data.json',
])('%s names no package on an ordinary site', (path) => expect(packageInTarget(path)).toBeUndefined());

test.each([
  'api.nuget.org/v3/index.json',
  'ghcr.io/v2/',
  'jsr.io/@std/path/meta.json',
  'repo.packagist.org/packages.json',
  'www.cpan.org/authors/id/A/AN/ANON/URI-5.28.tar.gz',
])("%s is not read as another ecosystem's package, as it would be on a registry of the user's own", (url) => {
  const policy = parsePolicy('catalog: { package-registry: [mirror.test] }');
  const namedAt = (at) => policy.packageOf(httpRequest(`GET https://${at}`));
  expect(namedAt(url)).toBeUndefined();
  expect(namedAt(url.replace(/[^/]+/, 'mirror.test'))).toBeDefined();
});

describe('packages', () => {
  test.each([
    ['Typing.Extensions', '/simple/typing_extensions/', 'allow listed'],
    ['types-*', `${HASHED}/types_requests-2.31.0-py3-none-any.whl`, 'allow listed'],
    ['types-*', '/simple/typesx/', 'deny package'],
    ['Serde-JSON', '/se/rd/serde_json', 'allow listed'],
    ['JSONStream', '/jsonstream', 'deny package'],
    ['left_pad', '/left-pad', 'deny package'],
    ['@scope/*', '/@scope%2fname', 'allow listed'],
    ['name', '/@evil/name/-/name-1.0.0.tgz', 'deny package'],
    ['name', '/evil/-/name-1.0.0.tgz', 'deny package'],
    ['boto3', `${HASHED}/boto3-1x-1.0.tar.gz`, 'deny package'],
    ['rails', '/gems/rails-1-java-1.gem', 'deny package'],
    ['org.example:*', '/maven2/org/example/core/1.0/core-1.0.jar', 'allow listed'],
    ['org.example:*', '/maven2/evil/org/example/core/1.0/core-1.0.jar', 'deny package'],
    ['example.test/mod', '/evil.test/example.test/mod/@v/v1.0.0.zip', 'deny package'],
    ['example.test/mod', '/example.test/mod/cmd/tool/@v/list', 'allow listed'],
    ['example.test/mod', '/example.test/@v/list', 'allow listed'],
    ['example.test/mod', '/example.test/mod/cmd/@v/v1.0.0.zip', 'deny package'],
    ['boto3', '/simple/evil/../boto3/', 'deny package'],
    ['boto3', '/simple/evil/;/simple/boto3/', 'deny package'],
    ['boto3', '/simple/evil/%3f/simple/boto3/', 'deny package'],
    ['boto3', '/simple/evil/?/simple/boto3/', 'deny package'],
    ['boto3', '/some/other/page.html', 'deny package'],
  ])('with %s listed, %s: %s', (name, path, expected) => expect(onMirror(listing(name), `GET ${path}`)).toBe(expected));

  test.each([
    ...['GET /simple/', 'GET /config.json', 'HEAD /versions', 'GET /specs.4.8.gz', 'GET /sumdb/sum.test/supported'],
    ...['GET /tile/8/0/x001/234.p/56', 'GET /debian/dists/stable/InRelease', 'GET /a-channel/noarch/repodata.json.zst'],
    ...[
      'GET /debian/dists/stable/main/binary-amd64/by-hash/SHA256/0a1b',
      'GET /debian/dists/stable/main/i18n/Translation-en.xz',
    ],
    ...[
      'GET /debian/dists/stable/main/binary-amd64/Packages.diff/Index',
      'GET /alpine/v3.20/main/x86_64/APKINDEX.tar.gz',
    ],
    ...['GET /maven2/org/apache/maven/plugins/maven-metadata.xml', 'POST /-/npm/v1/security/advisories/bulk'],
  ])('admits %s, which every install needs', (line) => expect(onMirror(listing('a'), line)).toBe('allow listed'));

  test.each([
    ['InRelease', 'allow listed'],
    ['Release.gpg', 'allow listed'],
    ['Packages.gz', 'allow listed'],
    ['by-hash/SHA256/0a1b', 'allow listed'],
    ['amd64/tool_1.0-1_amd64.deb', 'allow listed'],
    ['./InRelease', 'allow listed'],
    ['./tool_1.0-1_amd64.deb', 'allow listed'],
    ['./other_1.0-1_amd64.deb', 'deny package'],
    ['amd64/other_1.0-1_amd64.deb', 'deny package'],
    ['Packages_1.0-1_amd64.deb', 'deny package'],
    ['Sources.tar.gz', 'deny package'],
  ])("in apt's flat repository with one tool listed, %s: %s", (file, expected) =>
    expect(onMirror(listing('tool'), `GET /stable/deb/${file}`)).toBe(expected),
  );

  test("knows a catalogued registry's kind, and reads its paths in no other way", () => {
    const policy = parsePolicy('allow: [{ preset: pypi, packages: [boto3] }]');
    const ask = (path) => brief(policy.decide(httpRequest(`GET https://pypi.org${path}`)));
    expect(['/simple/boto3/', '/boto3', '/config.json'].map(ask)).toEqual([
      'allow listed',
      'deny package',
      'deny package',
    ]);
  });

  test("is not misled by a package of npm that is named like another registry's index", () => {
    const policy = parsePolicy('allow: [{ preset: npm, packages: [a] }]');
    expect(brief(policy.decide(httpRequest('GET https://npm.yarnpkg.com/versions')))).toBe('deny package');
  });

  test('does not let a listed package be published, unless the rule lists the method', () => {
    expect(onMirror(listing('left-pad'), 'PUT /left-pad')).toBe('deny package');
    const publishing = 'allow: [{ host: mirror.test, packages: [left-pad], methods: [PUT] }]';
    expect(onMirror(publishing, 'PUT /left-pad')).toBe('allow listed');
  });

  test.each([
    '/simple/EVIL',
    '/SIMPLE/evil/',
    '/simple//%65vil/',
    '/simple/x/../evil/',
    `/${'x/'.repeat(300)}simple/evil/`,
  ])('in a deny rule catches the spelling %#', (path) =>
    expect(onMirror(denying('evil'), `GET ${path}`)).toBe('deny deny-rule'),
  );
});

test('a refused registry answers only what cargo and gem read before they name a package', () => {
  const answer = (method, target) => registryPreamble({ method, target })?.body;
  expect(JSON.parse(answer('GET', '/config.json'))).toHaveProperty('dl');
  expect(answer('HEAD', '/versions')).toMatch(/\n---\n$/);
  expect([answer('GET', '/simple/boto3/'), answer('PUT', '/versions')]).toEqual([undefined, undefined]);
});
