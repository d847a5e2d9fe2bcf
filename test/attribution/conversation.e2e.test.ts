// Origins from the model's tool calls and the processes that run them, with no profile, no hooks and nothing declared.
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { beforeAll, describe, expect, test } from 'vitest';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { scratch, scratchFile } from '../support/scratch.ts';
import { asServerSentEvents, chatChunks } from './model-streams.ts';
import { behindServe, labels, script, underRun } from './scenario.ts';

const BY_COMMAND = 'agent tool-command';
const BETWEEN = 'runtime between-tool-calls';
const UNMARKED = 'unknown unmarked-child';
const OUTSIDE = 'runtime outside-tool-calls';

/** Makes the tool calls that the request's own `script` field asks for. */
async function obligingModel(request, response) {
  const { script: calls } = await json(request).catch(() => ({ script: [] }));
  const chunks = [...calls.flatMap((call) => chatChunks(call).slice(0, -2)), ...chatChunks().slice(-2)];
  response.setHeader('content-type', 'text/event-stream').end(asServerSentEvents(chunks));
}

describe.runIf(needs('lab', 'curl', 'git', 'python3'))('with the conversation read', () => {
  const lab = useLab();
  beforeAll(() => lab.host.site('model.test', obligingModel));

  describe.each(['run', 'serve'])('under %s', (way) => {
    const play = (command, scenario?) =>
      way === 'run' ? underRun(lab, command, scenario) : behindServe(lab, [command], scenario);
    const judge = async (steps) => labels((await play(script(steps))).events);

    test("a session with no tool call is all the runtime's", async () => {
      const steps = `await converse(); await get('http://own.test/'); await run(bash('curl -s http://child.test/'))`;
      expect(await judge(steps)).toMatchObject({ 'own.test': BETWEEN, 'child.test': BETWEEN });
    });

    test('parallel commands get their own calls, and an update that starts meanwhile gets none', async () => {
      const { events } = await play(
        script(`
          const commands = ['curl -s http://one.test/', 'H=two; curl -s http://$H.test/; true'];
          await converse(...commands.map((command) => ['sh', { command }]));
          await Promise.all([...commands.map((command) => run(bash(command))), run(['git', 'ls-remote', 'http://update.test/'])]);
          await get('http://heartbeat.test/');
          await converse();`),
      );
      expect(labels(events)).toMatchObject({
        ...{ 'one.test': BY_COMMAND, 'two.test': BY_COMMAND },
        ...{ 'update.test': OUTSIDE, 'heartbeat.test': OUTSIDE },
      });
      const idOf = (host) => events.find((event) => event.host === host).tool.id;
      expect([idOf('one.test'), idOf('two.test')]).toEqual(['call_1', 'call_2']);
    });

    test("an in-process fetch is the agent's, and what happens beside it is not", async () => {
      const steps = `
        await get('http://known.test/');
        await converse(['web_fetch', { url: 'http://agent.test/' }]);
        for (const host of ['agent', 'known', 'meanwhile']) await get('http://' + host + '.test/');
        await converse();
        await get('http://later.test/');`;
      expect(await judge(steps)).toMatchObject({
        'agent.test': 'agent tool-input',
        'known.test': 'runtime before-model, runtime host-used-before',
        'meanwhile.test': 'unknown own-process',
        'later.test': BETWEEN,
      });
    });

    test("a background command stays the agent's after its call has closed, and so does a shell's next command", async () => {
      const steps = `
        const shell = start(['bash'], { stdin: 'pipe' });
        const wait = 'until [ -e closed ]; do sleep 0.02; done; ';
        const orphan = "setsid sh -c '" + wait + "curl -s http://orphan.test/; touch done' >/dev/null 2>&1 &";
        await converse(['sh', { command: orphan }], ['sh', { command: wait + 'curl -s http://typed.test/' }]);
        await run(bash(orphan));
        shell.stdin.end(wait + 'curl -s http://typed.test/; true');
        await converse();
        signal('closed');
        await Promise.all([waitFor('done'), shell.done]);`;
      expect(await judge(steps)).toMatchObject({ 'orphan.test': BY_COMMAND, 'typed.test': BY_COMMAND });
    });

    test("an MCP server's work for a call is the agent's, and its heartbeat never is", async () => {
      const server = script(
        `for await (const host of (await import('node:readline')).createInterface(process.stdin)) {
          await get('http://' + host + '.test/');
          console.log();
        }`,
        'weather',
      );
      const steps = `
        const server = start(${JSON.stringify(server)}, { stdin: 'pipe' });
        const visit = (host) => new Promise((done) => server.stdout.once('data', done) && server.stdin.write(host + '\\n'));
        await converse();
        await visit('heartbeat');
        await converse(['mcp__weather__forecast', { city: 'Utrecht' }]);
        await visit('heartbeat');
        await visit('forecast');
        await converse(['mcp__weather__read', { url: 'http://named.test/' }]);
        await visit('named');
        await visit('unnamed');
        await converse(['web_search', { query: 'tides' }], ['send_mail', { to: 'Ann' }]);
        await visit('scheduled');
        await converse();
        server.stdin.end();`;
      expect(await judge(steps)).toMatchObject({
        'heartbeat.test': `${BETWEEN}, runtime host-used-before`,
        'forecast.test': 'agent during-tool-call',
        'named.test': 'agent tool-input',
        'unnamed.test': 'unknown long-lived-child',
        'scheduled.test': 'unknown long-lived-child',
      });
    });

    test("code that runs in the runtime's process is never the runtime's, and a command counts under any key", async () => {
      const steps = `
        await converse(['do_it', { what: 'curl -s agent' }]);
        await run(['curl', '-s', 'agent']);
        await converse(['python', { code: 'fetch(url)' }], ['web_fetch', { url: 'http://model.test/docs' }]);
        await get('http://computed.test/');
        await get('http://model.test/docs');`;
      expect(await judge(steps)).toMatchObject({
        agent: BY_COMMAND,
        'computed.test': 'unknown own-process',
        'model.test': 'runtime before-model, runtime model-call, unknown own-process',
      });
    });

    test("a script that replaces itself with another program is never the runtime's", async () => {
      const folder = scratch({
        job: 'exec curl -s http://by-path.test/',
        wrapper: '#!/bin/sh\nexec curl -s http://by-name.test/',
      });
      chmodSync(join(folder, 'wrapper'), 0o755);
      const steps = `
        process.env.PATH += ':${folder}';
        for (const command of ['sh ${folder}/job', 'wrapper']) {
          await converse(['sh', { command }]);
          await run(bash(command));
        }`;
      expect(await judge(steps)).toMatchObject({ 'by-path.test': UNMARKED, 'by-name.test': UNMARKED });
    });

    test("a command that the runtime starts after its call has closed is never the runtime's", async () => {
      const steps = `
        await converse(['schedule', { job: 'curl -s http://agent.test/' }]);
        await converse();
        await run(curl('agent.test'));
        await run(curl('own.test'));`;
      expect(await judge(steps)).toMatchObject({ 'agent.test': UNMARKED, 'own.test': BETWEEN });
    });

    test("a new host of the runtime's own process is not given to a search that happens to be open", async () => {
      const steps = `await converse(['web_search', { query: 'tides' }]); await get('http://scheduled.test/')`;
      expect((await judge(steps))['scheduled.test']).toBe('unknown own-process');
    });
  });

  test("a runtime that a criterion's command starts is a tree of its own, with its own clock", async () => {
    const runtime =
      script(`await run(curl('early.test')); await converse(['sh', { command: 'curl -s http://agent.test/' }]);
      await run(curl('agent.test'))`);
    const criteria = JSON.stringify({
      criteria: [{ name: 'Again', command: `curl -s http://own.test/; ${runtime.join(' ')}` }],
    });
    const policy = 'allow: [{ host: model.test, origin: runtime }]\ncatalog: { model: [model.test] }';
    const { events } = await underRun(lab, runtime, {
      policy,
      flags: ['--criteria', scratchFile('criteria.yaml', criteria)],
    });
    const each = {
      'early.test': 'runtime before-model',
      'model.test': 'runtime before-model',
      'agent.test': BY_COMMAND,
    };
    expect(labels(events.filter(({ step }) => !step))).toEqual(each);
    expect(labels(events.filter(({ step }) => step === 'Again'))).toEqual({ ...each, 'own.test': 'unknown step' });
  });

  test.each([
    ['names the model in NO_PROXY', { NO_PROXY: 'model.test' }, ''],
    ['ignores the proxy', {}, "await fetch('http://model.test/', { method: 'POST', body: '{\"script\":[]}' });"],
  ])('behind serve, timing labels nothing for a runtime that %s', async (_, env, ask) => {
    const { events } = await behindServe(lab, [script(`${ask} await run(bash('curl -s http://agent.test/'))`)], {
      env,
    });
    expect(labels(events)).toEqual({ 'agent.test': 'unknown no-model-host' });
  });

  test('a prompt that is answered unread by an unnamed host ends start-up', async () => {
    lab.host.site('llm.test', (_, response) => response.end('a'.repeat(2000)));
    const steps = `await run(curl('early.test'));
      await (await fetch('https://llm.test/', { method: 'POST', body: 'a'.repeat(5000) })).text();
      await run(curl('agent.test'))`;
    const policy = 'allow: [model.test, llm.test]\ncatalog: { model: [model.test] }';
    const { events } = await underRun(lab, script(steps), { policy, flags: ['--no-inspect'] });
    expect(labels(events)).toMatchObject({
      'early.test': 'runtime before-model',
      'agent.test': 'unknown unclear-timing',
    });
  });
});
