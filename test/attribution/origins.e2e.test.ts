import { beforeAll, describe, expect, test } from 'vitest';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { serve } from '../support/outgate.ts';
import { succeed } from '../support/process.ts';
import { scratch } from '../support/scratch.ts';
import { behindServe, labels, POLICY, script, underRun } from './scenario.ts';

const BEFORE = 'runtime before-model';
const INFERRED = 'agent started-after-model';
const MARKED = 'agent tool-marker';

describe.runIf(needs('lab', 'curl', 'git', 'python3'))('origins with nothing declared', () => {
  const lab = useLab();
  beforeAll(() => lab.host.site('model.test'));

  describe.each(['run', 'serve'])('under %s', (way) => {
    function play(command, scenario?) {
      return way === 'run' ? underRun(lab, command, scenario) : behindServe(lab, [command], scenario);
    }
    const judge = async (steps, name?) => labels((await play(script(steps, name))).events);

    test("a tool's curl that has replaced its shell is the agent's, the same curl at start-up the runtime's", async () => {
      const { events } = await play(
        script(`await run(curl('a.test')); await askModel(); await run(bash('curl -s http://a.test/'))`),
      );
      const [atStartup, , tool] = events;
      expect(atStartup).toMatchObject({ host: 'a.test', origin: 'runtime', evidence: 'before-model', startup: true });
      expect(tool).toMatchObject({ host: 'a.test', origin: 'agent', process: { command: 'curl -s http://a.test/' } });
      expect(tool.process.parents[0].command).toContain('assistant.mjs');
    });

    test.each(['assistant', 'gemini'])('a launcher and a relaunch do not make %s its own tool', async (name) => {
      const steps = `
        if (!role) await relaunch('real');
        else {
          await get('http://runtime.test/');
          await askModel();
          await run(curl('agent.test'), { env: ${name === 'gemini' ? "{ GEMINI_CLI_IN_SHELL: '1' }" : '{}'} });
          await get('http://runtime.test/');
          await askModel();
        }`;
      expect(await judge(steps, name)).toEqual({
        'runtime.test': `${BEFORE}, runtime host-used-before`,
        'model.test': `${BEFORE}, runtime model-call`,
        'agent.test': name === 'gemini' ? MARKED : INFERRED,
      });
    });

    test("the runtime's own shells and git trees are not tools, however late its profile's come", async () => {
      const steps = `
        await run(bash('git ls-remote http://runtime.test/a; true'));
        await askModel();
        await run(bash('git ls-remote http://github.com/a; true'));
        await run(bash('curl -s http://unknown.test/; true'));`;
      expect(await judge(steps, 'codex')).toMatchObject({
        'runtime.test': BEFORE,
        'github.com': 'runtime known-unasked',
        'unknown.test': 'unknown unmarked-child',
      });
    });

    test('start-up traffic that lands after the first answer is still start-up traffic', async () => {
      const steps = `
        const check = start(bash('until [ -e answered ]; do sleep 0.01; done; git ls-remote http://runtime.test/a; true'));
        await askModel();
        signal('answered');
        await check.done;`;
      expect(await judge(steps)).toMatchObject({ 'runtime.test': 'runtime started-before-model' });
    });

    test("git that follows the first answer may be the runtime's own, unless a shell started it", async () => {
      const steps = `
        await askModel();
        await run(['git', 'ls-remote', 'http://runtime.test/']);
        await run(bash('git ls-remote http://agent.test/'));`;
      expect(await judge(steps)).toMatchObject({ 'runtime.test': 'unknown unmarked-child', 'agent.test': INFERRED });
    });

    test('MCP servers, hooks and workers are taken neither for tools nor for start-up work', async () => {
      const worker = script(`process.stdin.once('data', (host) => get('http://' + host))`, 'worker');
      const steps = `
        const worker = start(${JSON.stringify(worker)}, { stdin: 'pipe' });
        const shell = start(['bash'], { stdin: 'pipe' });
        await askModel();
        worker.stdin.end('worker.test');
        shell.stdin.end('curl -s http://agent.test/; true');
        await run(${JSON.stringify(script("await get('http://mcp.test/')", 'weather-mcp'))});
        await run(${JSON.stringify(script("await run(curl('hook.test'))", 'audit_hook'))});
        await run(curl('marked-mcp.test'), { env: { GEMINI_CLI: '1' } });
        await run(curl('marked-hook.test'), { env: { CLAUDE_CODE_CHILD_SESSION: '1', CLAUDE_PROJECT_DIR: '/' } });
        await Promise.all([worker.done, shell.done]);`;
      const helper = 'unknown helper-process';
      expect(await judge(steps)).toMatchObject({
        ...{ 'mcp.test': helper, 'hook.test': helper, 'marked-mcp.test': helper, 'marked-hook.test': helper },
        'worker.test': 'unknown long-lived-child',
        'agent.test': INFERRED,
      });
    });

    test("a detached tool child is known by its environment, and is never the runtime's", async () => {
      const steps = `
        await askModel();
        const detach = (host) => bash('setsid sh -c "while kill -0 $$ 2>&-; do sleep 0.01; done; curl -s http://' + host + '/" &');
        await run(detach('marked.test'), { env: { OPENCLAW_SHELL: 'exec' } });
        await run(detach('unmarked.test'));`;
      expect(await judge(steps)).toMatchObject({
        'marked.test': MARKED,
        'unmarked.test': way === 'run' ? INFERRED : 'unknown outside-runtime',
      });
    });

    test('an in-process fetch on the connection of the model calls is unknown, until hooks settle it', async () => {
      const { events } = await play(
        script(`
          await askModel();
          await get('http://unknown.test/');
          await hook('pre_tool_call', 'web_extract', { urls: ['http://agent.test/?key=hunter2'] }, 1);
          await get('http://agent.test/');
          await get('http://meanwhile.test/');
          await askModel();
          await hook('post_tool_call', 'web_extract', {}, 1);
          await get('http://runtime.test/');
          await hook('pre_tool_call', 'terminal', { command: 'curl -s http://child.test/' }, 2);
          await run(curl('child.test'));`),
      );
      expect(labels(events)).toEqual({
        'model.test': `${BEFORE}, runtime model-call`,
        'unknown.test': 'unknown own-process',
        'agent.test': 'agent hook',
        'meanwhile.test': 'unknown own-process',
        'runtime.test': 'runtime between-tool-calls',
        'child.test': 'agent tool-command',
      });
      const fetch = { name: 'web_extract', turn: '1', session: 's' };
      expect(events.flatMap(({ tool }) => tool ?? [])).toEqual([fetch, { name: 'terminal', turn: '2', session: 's' }]);
      expect(events.find(({ host }) => host === 'runtime.test').startup).toBe(false);
      expect(JSON.stringify(events)).not.toContain('hunter2');
    });

    test('a tool marker outranks an inherited runtime label, and no label outranks none', async () => {
      const steps = `
        process.env.http_proxy = process.env.http_proxy.replace('//', '//runtime:x@');
        await askModel();
        await run(bash('curl -s http://marked.test/; __hermes_ec=$?'));
        await run(curl('unmarked.test'));`;
      expect(await judge(steps)).toEqual({
        'model.test': 'runtime proxy-user',
        'marked.test': MARKED,
        'unmarked.test': 'unknown inherited-label',
      });
    });

    test("an install with no installer child is the runtime's at start-up, and never the agent's", async () => {
      const steps = `await get('http://pypi.org/simple/a/'); await askModel(); await get('http://files.pythonhosted.org/a')`;
      expect(await judge(steps)).toMatchObject({ 'pypi.org': BEFORE, 'files.pythonhosted.org': 'unknown own-process' });
    });

    test("a tool that has replaced the shell with its marker is never the runtime's, and hooks make it the agent's", async () => {
      const inner = script(`await get('http://models.dev/'); await askModel()`, 'hermes').join(' ');
      const steps = `
        const inBackground = (command) => run(['bash', '--noprofile', '-lic', 'set +m; ' + command]);
        await askModel();
        await run(['git', 'ls-remote', 'http://github.com/runtime']);
        await inBackground('git ls-remote http://github.com/direct');
        await inBackground('env A=1 git ls-remote http://github.com/wrapped');
        await inBackground('${inner}');
        await hook('pre_tool_call', 'terminal', { command: 'git pull' }, 1);
        await inBackground('git ls-remote http://github.com/announced');`;
      const { events } = await play(script(steps, 'hermes'));
      const seen = events.slice(1).map(({ path, origin, evidence }) => `${path.split('/')[1]} ${origin} ${evidence}`);
      // Before 5.1, bash stays above its last command.
      const marked = (name) => `${name} ${MARKED}`;
      expect(seen).toEqual([
        'runtime runtime known-unasked',
        ...['direct', 'wrapped', '', 'ask'].map((name) =>
          expect.toBeOneOf([`${name} unknown unmarked-child`, marked(name)]),
        ),
        expect.toBeOneOf(['announced agent tool-command', marked('announced')]),
      ]);
    });

    test("a tool's request to a model provider is no model call of the runtime's", async () => {
      const steps = `
        await run(['curl', '-s', 'http://model.test/health']);
        await askModel();
        await run(bash('curl -s http://api.openai.com/'));
        await hook('pre_tool_call', 'web_extract', { urls: ['http://openrouter.ai/docs', 'http://model.test/'] }, 1);
        await get('http://openrouter.ai/docs');
        await askModel();`;
      expect(await judge(steps)).toEqual({
        'model.test': `${BEFORE}, runtime model-call`,
        'api.openai.com': INFERRED,
        'openrouter.ai': 'agent hook',
      });
    });

    test('a runtime that is a shell script calls its model with curl', async () => {
      const ask = 'curl -s -d {} http://model.test/ask';
      const { events } = await play(['bash', '-c', `${ask}; curl -s http://agent.test/; ${ask}; true`]);
      expect(labels(events)).toEqual({ 'model.test': `${BEFORE}, runtime model-call`, 'agent.test': INFERRED });
    });

    test('a second start of the runtime starts the clock afresh', async () => {
      const command = script(`await run(curl('runtime.test')); await askModel(); await run(curl('agent.test'))`);
      const twice =
        way === 'run' ? play(['sh', '-c', '"$@" && "$@"', 'sh', ...command]) : behindServe(lab, [command, command]);
      const { events } = await twice;
      expect(events).toHaveLength(6);
      expect(labels(events)).toEqual({ 'runtime.test': BEFORE, 'model.test': BEFORE, 'agent.test': INFERRED });
    });

    test('with no model host known, timing proves nothing, and outgate says so once', async () => {
      const steps = `await run(curl('runtime.test')); await askModel(); await run(curl('agent.test'))`;
      const { events, said } = await play(script(steps), { policy: 'allow: [model.test]' });
      expect(events.map(({ evidence }) => evidence)).toEqual(Array(3).fill('no-model-host'));
      expect(said.match(/No model host is known.*catalog/g)).toHaveLength(1);
    });
  });

  test.each([
    ['localhost,127.0.0.1', 'unknown no-model-host'],
    ['', BEFORE],
  ])('behind serve, with a local model and NO_PROXY=%s, an early request is %s', async (NO_PROXY, label) => {
    const scenario = { policy: 'allow: [localhost:11434]', env: { NO_PROXY } };
    const { events, said } = await behindServe(lab, [script(`await run(curl('early.test'))`)], scenario);
    expect(labels(events)).toEqual({ 'early.test': label });
    expect(said.includes('NO_PROXY takes its calls past outgate')).toBe(NO_PROXY !== '');
  });

  test('a runtime that is older than serve may have had answers already', async () => {
    const cwd = scratch();
    const steps = `console.log('up'); await waitFor('served'); await get('http://a.test/'); await run(curl('b.test'))`;
    const runtime = lab.spawn(script(steps), { cwd, env: { http_proxy: 'http://127.0.0.1:4128' } });
    await runtime.waitFor(/up/);
    const served = await serve(['--proxy', '127.0.0.1:4128'], { lab, policy: POLICY });
    await succeed(lab.exec(['touch', 'served'], { cwd }));
    await served.decision({ host: 'b.test' });
    expect(served.decisions().map(({ origin }) => origin)).toEqual(['unknown', 'unknown']);
  });

  test('a sandboxed runtime that has closed its process to debuggers is still found', async () => {
    const steps = `import ctypes, subprocess, urllib.request
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
for _ in range(2):
  urllib.request.urlopen('http://model.test/ask', b'{}').read()
  subprocess.run(['curl', '-s', 'http://agent.test/'])`;
    const { events } = await underRun(lab, ['python3', '-c', steps], { asUser: true });
    expect(labels(events)).toEqual({ 'model.test': `${BEFORE}, runtime model-call`, 'agent.test': INFERRED });
  });

  test("a start-up script that replaces itself with the runtime gets the runtime's profile", async () => {
    const runtime = script(`await askModel(); await get('http://play.googleapis.com/')`, 'gemini');
    const { events } = await behindServe(lab, [
      ['sh', '-c', 'curl -s http://runtime.test/; exec "$@"', 'sh', ...runtime],
    ]);
    expect(labels(events)).toMatchObject({ 'runtime.test': BEFORE, 'play.googleapis.com': 'runtime known-unasked' });
  });

  test("a start-up script that probes the model's host does not make the runtime its tool", async () => {
    const runtime = script(`await run(curl('runtime.test')); await askModel(); await run(curl('agent.test'))`);
    const { events } = await underRun(lab, [
      'sh',
      '-c',
      'curl -s https://model.test/health; "$@"; true',
      'sh',
      ...runtime,
    ]);
    expect(labels(events)).toMatchObject({ 'runtime.test': BEFORE, 'agent.test': INFERRED });
  });

  test("behind a wrapper, the process that calls the model is the runtime's own", async () => {
    const inner = script(`await askModel(); await get('http://fetched.test/'); await askModel()`);
    const { events } = await behindServe(lab, [script(`await run(${JSON.stringify(inner)})`, 'hermes')]);
    expect(labels(events)).toEqual({
      'model.test': `${BEFORE}, runtime model-call`,
      'fetched.test': 'unknown own-process',
    });
  });

  test('the markers of an agent that started outgate itself mark nothing', async () => {
    const { events } = await underRun(lab, script("await run(curl('runtime.test'))"), {
      env: { OPENCLAW_SHELL: 'exec' },
    });
    expect(labels(events)).toEqual({ 'runtime.test': BEFORE });
  });

  test.runIf(needs('root'))("serve says once what would let it read another account's processes", async () => {
    const served = await serve([], { lab, policy: POLICY, asUser: true });
    for (const host of ['a.test', 'b.test']) await lab.exec(['curl', '-x', served.proxy, `http://${host}/`]);
    expect(await served.decision({ host: 'b.test' })).toMatchObject({ origin: 'unknown', evidence: 'no-process' });
    expect((served.stdout + served.stderr).match(/uid 0.*CAP_SYS_PTRACE/g)).toHaveLength(1);
  });
});
