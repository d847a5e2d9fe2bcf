import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ALLOWED, by, event, findingsOf, LOOKUP } from './harness.ts';

const PIP = by('/usr/bin/python3 -m pip install boto3 edge-tts', 'hermes gateway');

test("the runtime's start-up install and the agent's curl to the same registry read differently", () => {
  const findings = findingsOf(
    [
      event('pypi.org', { ...PIP, startup: true }),
      event('files.pythonhosted.org', { ...PIP, startup: true, at: 2 }),
      event('pypi.org', { ...by('curl https://pypi.org/simple/flask/'), origin: 'agent', at: 9 }),
    ],
    'hermes',
  );
  expect(findings).toMatchObject([
    {
      key: 'package-install/runtime/PyPI',
      summary: 'The runtime, not the agent, tried to install boto3 and edge-tts at start-up.',
      fix: 'Turn it off with `security.allow_lazy_installs: false`.',
      offSwitches: ['security.allow_lazy_installs: false'],
      severity: 'high',
      count: 2,
      passed: 0,
      hosts: ['pypi.org', 'files.pythonhosted.org'],
      packages: ['boto3', 'edge-tts'],
      startup: true,
      firstAt: '2026-01-01T00:00:00.000Z',
      lastAt: '2026-01-01T00:00:02.000Z',
      evidence: [
        'the model had not answered yet, so no tool can have run (inferred)',
        'made by `/usr/bin/python3 -m pip install boto3 edge-tts`',
        'known from its profile: Hermes installs Python packages on demand',
      ],
    },
    { summary: 'The agent tried to fetch flask from pypi.org.', severity: 'low', offSwitches: undefined },
  ]);
});

test.each([
  [[true], ' at start-up.', true],
  [[true, false], ' at start-up and later.', true],
  [[false], ' after start-up.', false],
  [[undefined], '.', undefined],
])('an install says when it was, if that is known: %j', (phases, ending, startup) => {
  expect(findingsOf(phases.map((phase) => event('pypi.org', { ...PIP, startup: phase })))).toMatchObject([
    { summary: `The runtime, not the agent, tried to install boto3 and edge-tts${ending}`, startup },
  ]);
});

describe('the command line names the packages, also toward a mirror that no catalogue has', () => {
  test.each([
    [
      'pip3.11 install -q -U --index-url https://m.test/simple -r req.txt boto3>=1.3 httpx[http2]==0.27 ./local',
      'boto3 httpx',
    ],
    ['python -m pip --timeout 5 download --dest=out numpy dist/x.whl', 'numpy'],
    ['pip install git+https://m.test/a/b.git -e .', ''],
    ['uv pip install --python /usr/bin/python3 boto3 edge-tts', 'boto3 edge-tts'],
    ['uv add --group dev ruff', 'ruff'],
    ['uv sync', ''],
    ['uv run --with rich script.py', 'rich'],
    ['uv tool run --from httpie http m.test', 'httpie'],
    ['uvx mcp-server-git --repository repo', 'mcp-server-git'],
    ['pipx run cowsay hello', 'cowsay'],
    ['node /usr/lib/node_modules/npm/bin/npm-cli.js i -g @scope/tool@2 left-pad@^1', '@scope/tool left-pad'],
    [['npm install typescript'], 'typescript'],
    [['npm exec cowsay hello'], 'cowsay'],
    ['npm ci', ''],
    ['npx -y @modelcontextprotocol/server-git repo', '@modelcontextprotocol/server-git'],
    ['npx -p typescript tsc', 'typescript'],
    ['node /opt/pnpm.cjs --filter web add -D vite', 'vite'],
    ['pnpm dlx degit a/b', 'degit'],
    ['node /opt/yarn-1.22.22.cjs global add serve', 'serve'],
    ['yarn', ''],
    ['bun add zod', 'zod'],
    ['cargo +nightly install --version 14 --locked ripgrep', 'ripgrep'],
    ['cargo build --release', ''],
    ['go install golang.org/x/tools/gopls@latest', 'golang.org/x/tools/gopls'],
    ['go mod download', ''],
    ['ruby /usr/bin/gem install rails -v 7 rake:13', 'rails rake'],
    ['apt-get -o Acquire::Retries=3 install -y jq=1.6 libc6:i386', 'jq libc6'],
    ['apk add --no-cache --virtual deps gcc', 'gcc'],
    ['python /opt/conda/bin/conda install -c extra -n env numpy=1.26 extra::scipy', 'numpy scipy'],
    ['micromamba create -y -p /env python=3.12', 'python'],
  ])('%s', (command, packages) => {
    const [finding] = findingsOf([event('m.test', by(command))]);
    expect(finding.kind).toBe('package-install');
    expect(finding.packages?.join(' ') ?? '').toBe(packages);
  });
});

test.each([
  [['/usr/lib/apt/methods/http', 'apt install jq'], 'jq'],
  [['git-remote-https origin https://m.test/a', 'git fetch', 'go get m.test/a'], 'm.test/a'],
  [['python /x/pip/__pip-runner__.py install -- setuptools', 'pip install lxml'], 'lxml'],
  [['node install.js', ['sh', '-c', 'node install.js'], ['npm install puppeteer']], 'puppeteer'],
])("an installer's helper counts as the installer: %j", (commands, name) => {
  expect(findingsOf([event('m.test', by(...commands))])).toMatchObject([{ packages: [name] }]);
});

test.each([
  [['node server.js', ['npm exec some-mcp-server']]],
  [['node test.js', ['npm run test']]],
  [['python agent.py', 'uv run agent.py']],
  [['/tmp/go-build/main', 'go run main.go']],
  [['target/debug/app', 'cargo run']],
  [['bun run agent.ts']],
  [['bunx some-mcp-server']],
  [['curl https://m.test/', ['bash', '-c', 'pip install x; curl https://m.test/']]],
  [['npm publish']],
])('what a package manager merely runs is no install: %j', (commands) => {
  expect(findingsOf([event('m.test', by(...commands))])).toEqual([]);
});

test.each([
  ['/artifactory/api/pypi/remote/simple/boto3/', 'boto3'],
  ['/packages/ab/cd/edge_tts-7.0.0-py3-none-any.whl.metadata', 'edge-tts'],
  ['/packages/source/e/edge-tts/edge-tts-7.0.0.tar.gz', 'edge-tts'],
  ['/repository/npm/@scope/tool/-/tool-1.0.0.tgz', '@scope/tool'],
  ['/@scope%2Ftool', '@scope/tool'],
  ['/api/v1/crates/serde/1.0.0/download', 'serde'],
  ['/go/github.com/!burnt!sushi/toml/@v/list', 'github.com/BurntSushi/toml'],
  ['/gems/net-http-0.4.1.gem', 'net-http'],
  ['/debian/pool/main/j/jq/jq_1.6-2_amd64.deb', 'jq'],
  ['/alpine/v3.20/main/x86_64/py3-pip-24.0-r2.apk', 'py3-pip'],
  ['/channel/linux-64/scikit-learn-1.5.0-py312h_0.conda', 'scikit-learn'],
])('an in-process install shows in the URL %s', (path, name) => {
  const [finding] = findingsOf([event('m.test', { channel: 'http', port: 80, path, ...by('python agent.py') })]);
  expect(finding.summary).toBe(`The runtime, not the agent, tried to install ${name} from m.test.`);
});

test.each(['/', '/lodash', '/api/v3/simple/price', '/releases/app-1.0.tar.gz', '/app-2.apk', '/@someone', '/a/json'])(
  'the URL %s is no package',
  (path) => expect(findingsOf([event('m.test', { channel: 'http', path })])).toEqual([]),
);

test('an in-process install under TLS is told by its registry, and no more is claimed', () => {
  expect(findingsOf([event('mirror.corp.test', { ...by('python agent.py'), startup: true })])).toMatchObject([
    {
      summary: 'The runtime, not the agent, tried to reach the package registry at mirror.corp.test at start-up.',
      evidence: expect.arrayContaining([expect.stringContaining('in-process install')]),
      packages: undefined,
    },
  ]);
});

test('the off switch follows the installer to a private mirror, but is not offered for another program', () => {
  expect(findingsOf([event('m.test', PIP)], 'hermes')[0].offSwitches).toEqual(['security.allow_lazy_installs: false']);
  expect(findingsOf([event('pypi.org', by('uvx some-server'))], 'hermes')[0].offSwitches).toBeUndefined();
});

test('an answered DNS query before a refused connection lets nothing through', () => {
  const lookup = event('pypi.org', { ...PIP, ...LOOKUP, ...ALLOWED });
  const refused = event('pypi.org', { ...PIP, reason: 'origin' });
  const allowed = event('pypi.org', { ...PIP, ...ALLOWED });
  const told = (...events) => findingsOf(events).map(({ summary, passed }) => [summary.split('edge-tts')[1], passed]);
  expect(told(lookup, refused)).toEqual([['.', 0]]);
  expect(told(lookup, allowed)).toEqual([[', and was let through.', 1]]);
  expect(told(refused, allowed)).toEqual([[', and was partly let through.', 1]]);
  const refusedLookup = event('files.pythonhosted.org', { ...PIP, ...LOOKUP });
  expect(told(allowed, refusedLookup)).toEqual([[', and was partly let through.', 1]]);
});

test("no command line or path breaks the tracker or puts a mark of the agent's into a sentence", () => {
  const start = fc.constantFrom('pip install', 'npx', 'uv run --with', 'go get', 'curl https://pypi.org/');
  const text = fc.string({ unit: fc.constantFrom(...'ab1 -=/@.`\'"\\<[\n\x1b', '/simple/', '.whl'), maxLength: 40 });
  fc.assert(
    fc.property(start, text, fc.option(text, { nil: undefined }), (program, rest, path) => {
      const process = { pid: 1, command: `${program} ${rest}`, parents: [] };
      const [{ summary, evidence }] = findingsOf([event('pypi.org', { process, path })]);
      expect(summary).toMatch(/^[\w ,.@/+~-]+$/);
      expect(evidence.join().match(/`/g)).toHaveLength(2);
    }),
    { seed: 4, numRuns: 1000 },
  );
});

describe('a version check', () => {
  const request = (host, path, fields = {}) => [
    event(host, { ...ALLOWED, ...fields }),
    event(host, { channel: 'https', method: 'GET', path, ...ALLOWED, ...fields }),
  ];
  const NPM = 'registry.npm.test';
  const kinds = (events) => findingsOf(events).map(({ kind, packages }) => `${kind} ${packages}`);

  test.each([
    ['pypi.org', '/pypi/hermes-agent/json', {}, 'update-check hermes-agent'],
    ['pypi.org', '/pypi/hermes-agent/json', { verdict: 'deny' }, 'update-check hermes-agent'],
    ['pypi.org', '/simple/boto3/', { verdict: 'deny' }, 'package-install boto3'],
    [NPM, '/@scope%2ftool', {}, 'update-check @scope/tool'],
    [NPM, '/@scope%2ftool', { verdict: 'deny' }, 'package-install @scope/tool'],
    [NPM, '/@scope%2ftool', { verdict: 'deny', ...by('npm view @scope/tool version') }, 'update-check @scope/tool'],
    [NPM, '/@scope%2ftool', by('npm install @scope/tool'), 'package-install @scope/tool'],
  ])('is told from an install: %s%s %j', (host, path, fields, expected) => {
    expect(kinds(request(host, path, { category: 'package-registry', ...fields }))).toEqual([expected]);
  });

  test('that a download follows was part of an install', () => {
    const paths = ['/@scope%2ftool', '/@scope/tool/-/tool-2.0.0.tgz', '/@scope%2fother'];
    const events = paths.flatMap((path) => request(NPM, path, { category: 'package-registry' }));
    expect(kinds(events)).toEqual(['package-install @scope/tool', 'update-check @scope/other']);
  });
});
