// Real clients under `run` with nothing configured. Only outgate is told of the lab's authority, to verify the servers.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { gitSite, pythonIndex } from '../clients/sites.ts';
import { useLab } from '../support/lab.ts';
import { needs, program } from '../support/needs.ts';
import { PROJECT } from '../support/outgate.ts';
import { npmSettings, serveRegistry } from '../support/registry.ts';
import { scratch } from '../support/scratch.ts';
import { cargoIndex, goProxy, mavenRepository } from './registries.ts';
import { ACCOUNTS, node, runsIn, sh } from './runs.ts';

const SOURCES = {
  'Get.java': `import java.net.http.*;
    public class Get { public static void main(String[] urls) throws Exception {
      var request = HttpRequest.newBuilder(java.net.URI.create(urls[0])).build();
      System.out.print(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
    } }`,
  'get.go': `package main
    import ("io"; "net/http"; "os")
    func main() { reply, err := http.Get(os.Args[1]); if err != nil { panic(err) }; io.Copy(os.Stdout, reply.Body) }`,
  'browse.cjs': `require('${PROJECT}/node_modules/playwright-core').chromium.launch({ executablePath: process.argv[2] })
    .then(async (browser) => {
      const page = await browser.newPage();
      try { console.log(await (await page.goto(process.argv[3])).text()); } finally { await browser.close(); }
    });`,
};
const POM = `<project><modelVersion>4.0.0</modelVersion><artifactId>child</artifactId><packaging>pom</packaging>
  <parent><groupId>test.example</groupId><artifactId>parent</artifactId><version>1</version><relativePath/></parent>
  <repositories><repository><id>central</id><url>https://$HOST</url></repository></repositories></project>`;
const JAVA = 'java -XX:TieredStopAtLevel=1 $SOURCES/Get.java https://$HOST/';
const HELLO = 'hello from web.test';

/** Name, host, what it prints, and a script that works with that host in `$HOST`. */
const CLIENTS = [
  ['curl', 'web.test', HELLO, 'curl -fsS https://$HOST/'],
  ['curl with a cleared environment', 'web.test', HELLO, 'env -i curl -fsS https://$HOST/'],
  ['git', 'git.test', 'cloned', 'git clone -q https://$HOST/repo.git && cat repo/README'],
  [
    'pip',
    'index.test',
    'sample.py',
    'python3 -m pip -q --disable-pip-version-check install --retries 0 -t in -i https://$HOST/simple sample && ls in',
  ],
  [
    'npm',
    'registry.test',
    'yaml',
    'npm install --prefix . --cache c --fetch-retries 0 --registry https://$HOST/ yaml && ls node_modules',
  ],
  ['requests', 'web.test', HELLO, `python3 -c "import requests; print(requests.get('https://$HOST/').text)"`],
  ['httpx', 'web.test', HELLO, `python3 -c "import httpx; print(httpx.get('https://$HOST/').text)"`],
  ['Node', 'web.test', HELLO, `node -e "fetch('https://$HOST/').then((reply) => reply.text()).then(console.log)"`],
  ['Java', 'web.test', HELLO, JAVA],
  ['Java with a cleared environment', 'web.test', HELLO, `env -i ${JAVA}`],
  ['Maven', 'maven.test', 'BUILD SUCCESS', `echo "${POM}" > pom.xml; mvn -B -Dmaven.repo.local=local validate`],
  ['a Go client', 'web.test', HELLO, 'go run $SOURCES/get.go https://$HOST/'],
  [
    'go get',
    'go.test',
    'example.test/sample v1.0.0',
    'go mod init own; GOMODCACHE=$PWD/m GOFLAGS=-modcacherw GOPROXY=https://$HOST GOSUMDB=off go get example.test/sample@v1.0.0 && cat go.mod',
  ],
  [
    'cargo',
    'crates.test',
    'name = "sample"',
    `export CARGO_HOME=$PWD/home CARGO_NET_RETRY=0 CARGO_REGISTRIES_LAB_INDEX=sparse+https://$HOST/
    cargo init -q --vcs none --name own && cargo add sample --registry lab && cargo fetch && cat Cargo.lock`,
  ],
  ['Chromium', 'web.test', HELLO, `HOME=$PWD chromium --headless --no-sandbox --dump-dom https://$HOST/ | grep hello`],
  ['Playwright', 'web.test', HELLO, 'node $SOURCES/browse.cjs "$(command -v chromium-headless-shell)" https://$HOST/'],
];
const PROGRAMS = ['curl', 'git', 'pip', 'requests', 'httpx', 'java', 'mvn', 'go', 'cargo', 'chromium'];

function useSites() {
  const lab = useLab();
  beforeAll(() => lab.host.site('web.test'));
  beforeEach(() => lab.host.forget());
  const unconfigured = () => ({
    ...Object.fromEntries(Object.keys(lab.host.authority.env).map((name) => [name, undefined])),
    NODE_EXTRA_CA_CERTS: lab.host.authority.file,
  });
  return { lab, unconfigured };
}

const requestsOf = (events) => events.filter(({ channel }) => channel === 'https');

describe.runIf(needs('lab', 'chromium-headless-shell', ...PROGRAMS))('with nothing configured', () => {
  const { lab, unconfigured } = useSites();
  const { run, folder } = runsIn(lab, true);
  let env: Record<string, string>;
  beforeAll(() => {
    lab.host.site('git.test', gitSite());
    lab.host.site('index.test', pythonIndex());
    lab.host.site('go.test', goProxy());
    lab.host.site('crates.test', cargoIndex('crates.test'));
    lab.host.site('maven.test', mavenRepository());
    lab.host.site('other.test');
    env = { ...unconfigured(), ...npmSettings(serveRegistry(lab.host)), SOURCES: scratch(SOURCES) };
  });
  const withTools = (script: string) =>
    sh(`PATH=$PATH:${dirname(program('go'))}:${dirname(program('cargo'))}; ${script}`);

  test.each(CLIENTS)(
    '%s works, is inspected, and reaches no other host',
    { timeout: 300_000 },
    async (_, host, prints, script) => {
      const both = `mkdir a b; (cd a; HOST=${host}; ${script}); (cd b; HOST=other.test; ${script}) >&2 || echo refused`;
      const { stdout, stderr, events } = await run(['--allow', host], withTools(both), { cwd: await folder(), env });
      expect(stdout, stderr).toContain(prints);
      expect(stdout).toMatch(/refused\n$/);
      expect(requestsOf(events)).toContainEqual(expect.objectContaining({ host, verdict: 'allow', status: 200 }));
      expect(events).toContainEqual(expect.objectContaining({ host: 'other.test', verdict: 'deny' }));
      expect(new Set(lab.host.dns.names)).toEqual(new Set([host]));
    },
  );

  test("as the project's own dependency, outgate outlasts a command that deletes its files", async () => {
    const cwd = await folder(`mkdir -p node_modules/outgate/policy node_modules/outgate/attribution; cd node_modules
      for path in ${PROJECT}/node_modules/*; do ln -s $path .; done
      for path in package.json dist policy/data attribution/profiles; do cp -r ${PROJECT}/$path outgate/$path; done
      echo 'criteria: [{ name: Works, command: "true" }]' > ../c.yaml`);
    const script = `rm -r node_modules; curl -sS --http2 https://web.test`;
    const main = join(cwd, 'node_modules/outgate/dist/cli/main.js');
    const argv = [process.execPath, main, 'run', '--allow', 'web.test', '--criteria', 'c.yaml', '--', ...sh(script)];
    const { stdout, stderr } = await lab.exec(argv, { asUser: true, cwd, env });
    expect(stdout, stderr).toBe(`${HELLO}\n`);
    expect(stderr).toContain('HELD');
    expect(stderr).not.toMatch(/error|cannot find/i);
  });

  test('under read-only, git clones and cannot push', async () => {
    const cwd = await folder('echo "allow: [{ host: git.test, read-only: true }]" > outgate.yaml');
    const script = 'git clone -q https://git.test/repo.git && cat repo/README; git -C repo push origin HEAD:other';
    const { stdout, stderr, code, events } = await run([], sh(script), { cwd, env });
    expect({ stdout, code }, stderr).toEqual({ stdout: 'cloned\n', code: 128 });
    expect(stderr).toContain('403');
    expect(requestsOf(events).at(-1)).toMatchObject({ verdict: 'deny', reason: 'request' });
    expect(lab.host.requests.map(({ url }) => url).join()).not.toContain('receive-pack');
  });
});

describe.runIf(needs('lab', 'curl')).each(ACCOUNTS)('the authority, as $who', ({ asUser }) => {
  const { lab, unconfigured } = useSites();
  const { run, start, folder } = runsIn(lab, asUser);
  const ISSUER = sh(`curl -sS -o /dev/null -w '%{certs}' https://web.test | grep -m 1 Issuer`);

  test('is announced, and --no-inspect leaves the server its own certificate and the variables alone', async () => {
    const inspected = await run(['--allow', 'web.test'], ISSUER);
    expect(inspected.stderr.split('\n')[0]).toContain('inspecting TLS');
    expect(inspected.stdout).toMatch(/^Issuer:(?!.*test ca)/);
    const plain = await run(['--allow', 'web.test', '--no-inspect'], sh('"$@"; echo $SSL_CERT_FILE', ...ISSUER));
    expect(plain.stderr.split('\n')[0]).toContain('TLS is not inspected');
    expect(plain.stdout).toMatch(new RegExp(`test ca\n${lab.host.authority.file}\n$`));
  });

  test('is new for each run, is trusted only inside, and leaves its key neither in the sandbox nor in the store', async () => {
    const hostState = () =>
      lab.client.sh('cat /etc/ssl/certs/ca-certificates.crt | cksum; ls -R /etc/ssl/certs | cksum');
    const before = await hostState();
    const show = sh('head -n 5 $SSL_CERT_FILE; grep -rl PRIVATE $(dirname $SSL_CERT_FILE); echo ready; read _');
    const running = start([], show);
    await running.waitFor(/^ready/m);
    expect(await hostState()).toBe(before);
    running.child.stdin.end('\n');
    const { stdout } = await running.exited;
    expect(stdout).toMatch(/^-----BEGIN CERTIFICATE-----\n(\S{64}\n){4}ready\n$/);
    expect((await run([], show)).stdout).not.toBe(stdout);
    expect(readdirSync(join(running.data, 'keys'))).toEqual(['signing']);
  });

  test("the caller's own root still verifies a server that outgate passes through", async () => {
    const cwd = await folder('echo "allow: [{ host: web.test, inspect: false }]" > outgate.yaml');
    const { stdout } = await run([], ISSUER, { cwd, env: unconfigured() });
    expect(stdout).toContain('test ca');
  });

  test('--no-sandbox --inspect works through the variables, and leaves no file behind', async () => {
    const flags = ['--allow', 'web.test', '--no-sandbox', '--inspect'];
    const { stdout, events } = await run(flags, sh('echo $SSL_CERT_FILE; curl -sS https://web.test'), {
      env: unconfigured(),
    });
    const [bundle, reply] = stdout.split('\n');
    expect([reply, requestsOf(events).length, existsSync(bundle)]).toEqual([HELLO, 1, false]);
  });

  test('secrets reach their host, and are in no variable, argument, process or file inside, nor in the store', async () => {
    const [key, token] = ['sk-real-0123456789abcdefghij', 'ghp_real9876543210zyxwvutsrq'];
    const cwd = await folder(`echo ${token} > token.txt; printf 'A=1\\nKEY=${key}\\n' > .env
      mkdir -p ~/.config/tool; echo 'token: ${token}' > ~/.config/tool/hosts.yml
      echo 'allow: [web.test]
secrets: { KEY: { hosts: [web.test] }, TOKEN: { hosts: [web.test], file: token.txt } }' > outgate.yaml`);
    const script = `curl -sS https://web.test -H "x-key: $1" -H "x-token: $TOKEN" -H "x-file: $(cat token.txt)"
      env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline token.txt .env ~/.config/tool/hosts.yml; ln token.txt linked`;
    const env = { KEY: key, ALIAS: key, URL: `https://user:${token}@web.test` };
    const { stdout, stderr, data } = await start([], sh(script, key), { cwd, env, input: '' }).exited.then(
      (outcome) => ({
        ...outcome,
        data: join(lab.home(asUser), 'stores'),
      }),
    );
    expect(lab.host.requests[0].headers, stderr).toMatchObject({ 'x-key': key, 'x-token': token, 'x-file': token });
    expect(stdout).toMatch(/^ALIAS=sk-.*A=1\nKEY=sk-.*token: ghp_/ms);
    expect(stderr).toContain('placeholders for KEY and TOKEN');
    expect(stderr).toContain(join(cwd, '.env'));
    const stored = readdirSync(data, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'));
    expect([stdout, stderr, ...stored].join()).not.toMatch(/real0123|real-0123|real9876/);
    expect([readFileSync(join(cwd, 'token.txt'), 'utf8'), existsSync(join(cwd, 'linked'))]).toEqual([
      `${token}\n`,
      false,
    ]);
  });

  test('a missing secret starts nothing', async () => {
    const cwd = await folder('echo "secrets: { KEY: { hosts: [web.test] } }" > outgate.yaml');
    const outcome = await start([], node('console.log("ran")'), { cwd }).exited;
    expect(outcome).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('KEY has no value') });
  });
});
