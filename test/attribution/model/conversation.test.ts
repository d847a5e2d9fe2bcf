import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { anthropicEvents, asServerSentEvents, chatChunks } from '../model-streams.ts';
import { RemoteRuntime, TOOLS } from './remote-runtime.ts';

const messages = [{ role: 'user', content: 'Go.' }];
const text = asServerSentEvents(chatChunks());
const sideCall = { request: { messages }, body: text };
const terminal = (command: string) => ['terminal', { command }];
const BETWEEN = 'runtime between-tool-calls';
const UNKNOWN = 'unknown no-process';

describe('the first model call', () => {
  const provider = { host: 'api.anthropic.com', request: { messages } };

  test.each([
    ['telemetry', { ...provider, path: '/api/event_logging/v2/batch', body: '{}' }],
    ['a count of tokens', { ...provider, path: '/v1/messages/count_tokens', body: '{}' }],
    ["another path on a provider's host", { ...provider, path: '/api/hello', body: '{}' }],
    ['a request that is answered with 400', { ...provider, path: '/v1/messages', status: 400 }],
    [
      'a stream that holds only an error',
      { ...provider, path: '/v1/messages', body: asServerSentEvents([{ type: 'error' }]) },
    ],
    ['a log-in page', { request: { messages }, body: '\n<!DOCTYPE html><title>Sign in</title>' }],
    ['a request that only loads the model', { path: '/api/generate', request: { model: 'm' }, body: '{"done":true}' }],
    ['an embedding', { path: '/model/amazon.titan-embed-text-v2%3A0/invoke', request: { inputText: 'a' }, body: '{}' }],
    ["some site's /api/chat", { host: 'shop.test', category: 'other', path: '/api/chat', request: { text: 'Hi' } }],
  ])('is not %s', (_, exchange) => {
    const runtime = new RemoteRuntime({ remoteRuntimes: true });
    runtime.exchange(exchange);
    expect(runtime.answers).toEqual([]);
    expect(runtime.modelCalls.filter(({ succeeded }) => succeeded)).toEqual([]);
    expect(runtime.label('a.test')).toBe('runtime before-model');
  });

  test.each([
    ['an inference request', { ...provider, path: '/v1/messages', body: asServerSentEvents(anthropicEvents()) }],
    ['an inference request to a host that nobody named', { ...sideCall, host: 'llm.test', category: 'other' }],
    [
      'JSON that is labelled as HTML',
      { ...sideCall, headers: { 'content-type': 'text/html' }, body: '{"choices":[]}' },
    ],
    ["any answered POST to the user's own model host", { path: '/ask', body: 'Hello.' }],
  ])('is %s', (_, exchange) => {
    const runtime = new RemoteRuntime();
    runtime.exchange(exchange);
    expect(runtime.answers).toHaveLength(1);
  });

  test.each([
    ['a large prompt', { prompt: 'a'.repeat(3000) }],
    ['a small prompt that offers tools', { query: 'Go.', tools: TOOLS }],
    ['a large binary body', gzipSync('a'.repeat(3000), { level: 0 })],
  ])('may have been %s in an unknown format to an unnamed host, which ends start-up', (_, request) => {
    const runtime = new RemoteRuntime({ remoteRuntimes: true });
    runtime.exchange({ host: 'llm.test', category: 'other', path: '/infer', request });
    expect([runtime.answers, runtime.label('a.test')]).toEqual([[], UNKNOWN]);
  });

  test("may have come over a provider's WebSocket that has no reader, which ends start-up", () => {
    const runtime = new RemoteRuntime({ remoteRuntimes: true });
    const upgrade = { category: 'model', method: 'GET', path: '/v1/realtime' };
    runtime.attribute('api.openai.com', upgrade).observer.response(101, {});
    expect([runtime.answers, runtime.label('a.test')]).toEqual([[], UNKNOWN]);
  });
});

test.each([
  ['POST', '/ask', 200, true],
  ['GET', '/socket', 101, true],
  ['POST', '/ask', 401, false],
  ['GET', '/v1/models', 200, false],
  ['POST', '/api/show', 200, false],
  ['HEAD', '/', 200, false],
])("on the user's own model host, %s %s answered with %i: starts the clock is %s", (method, path, status, starts) => {
  const runtime = new RemoteRuntime();
  runtime.attribute('model.test', { category: 'model', method, path }).observer?.response(status, {});
  expect(runtime.answers.length > 0).toBe(starts);
});

test.each([
  ['/v1/messages', undefined],
  ['/v1/messages/count_tokens', undefined],
  ['/api/event_logging/v2/batch', 'telemetry'],
  ['/api/oauth/profile', 'other'],
])("%s on a provider's host changes the category to %s", (path, expected) => {
  const { category } = new RemoteRuntime().attribute('api.anthropic.com', { category: 'model', method: 'POST', path });
  expect(category).toBe(expected);
});

describe('turns', () => {
  const turnsOf = ({ modelCalls }) => modelCalls.map(({ turn }) => turn ?? 'side').join(' ');

  test('of a goal loop are counted, with its title and its judge apart, and a failed request skips none', () => {
    const runtime = new RemoteRuntime();
    runtime.exchange(sideCall);
    for (const _ of [1, 2]) {
      runtime.ask(terminal('ls'));
      runtime.ask();
      runtime.exchange(sideCall);
    }
    runtime.exchange({ request: { messages, tools: TOOLS }, status: 529 });
    runtime.ask();
    expect(turnsOf(runtime)).toBe('side 1 1 side 2 2 side side 3');
  });

  test("hold a sub-agent's calls, whose results close only its own", () => {
    const runtime = new RemoteRuntime();
    runtime.ask(['Task', { prompt: 'Look it up.' }], ['web_fetch', { url: 'https://parent.test/' }]);
    const call = { id: 'sub', name: 'web_fetch', input: { url: 'https://child.test/' } };
    runtime.exchange({ request: { messages, tools: TOOLS }, body: asServerSentEvents(chatChunks(call)) });
    expect(runtime.attribute('child.test').tool).toEqual({ name: 'web_fetch', id: 'sub', turn: '1' });
    const withResult = { request: { tools: TOOLS, messages: [{ role: 'tool', tool_call_id: 'sub' }] }, body: text };
    runtime.exchange(withResult);
    runtime.exchange(withResult);
    runtime.exchange(sideCall);
    expect(runtime.label('parent.test')).toBe('agent tool-input');
    expect(turnsOf(runtime)).toBe('1 1 1 1 side');
  });
});

describe('with no process to look at', () => {
  test('parallel calls are told apart by their hosts, and share what they have in common', () => {
    const runtime = new RemoteRuntime();
    runtime.ask(terminal('curl a.test both.test'), ['web_fetch', { urls: ['https://b.test', 'https://both.test'] }]);
    expect(['a.test', 'b.test', 'both.test'].map((host) => runtime.attribute(host).tool)).toMatchObject([
      { name: 'terminal', id: expect.any(String) },
      { name: 'web_fetch', id: expect.any(String) },
      { name: 'terminal or web_fetch', turn: '1' },
    ]);
  });

  test.each([
    ['curl -s "https://a.test/?a=1&b=2" | head', 'other', 'runtime outside-tool-calls'],
    ['curl -sL https://a.test/', 'other', UNKNOWN],
    ['curl `cat url.txt` https://a.test/', 'other', UNKNOWN],
    ['curl "https://{new,old}.test/"', 'other', UNKNOWN],
    ['curl intranet', 'other', UNKNOWN],
    ['dig -f names.txt', 'other', UNKNOWN],
    ['"python" job.py', 'other', UNKNOWN],
    ['python job.py', 'other', UNKNOWN],
    ['python job.py', 'package-registry', UNKNOWN],
    ['pip install flask', 'package-registry', 'agent during-tool-call'],
  ])('while `%s` is open, a new host of the category %s is %s', (command, category, expected) => {
    const runtime = new RemoteRuntime();
    runtime.ask(terminal(command));
    expect(runtime.label('new.test', { category })).toBe(expected);
  });

  test.each([
    ['python job.py', BETWEEN, BETWEEN],
    ["nohup sh -c 'sleep 9; curl https://a.test/' &", 'agent tool-input', BETWEEN],
    ['python job.py a.test', UNKNOWN, BETWEEN],
    ['curl a.test', BETWEEN, BETWEEN],
    ['python job.py &', UNKNOWN, UNKNOWN],
    ['./job.sh', UNKNOWN, UNKNOWN],
    ['bash job', UNKNOWN, UNKNOWN],
    ['cd work && /opt/bin/job', UNKNOWN, UNKNOWN],
  ])('after `%s`, the host a.test is %s and another is %s', (command, ...expected) => {
    const runtime = new RemoteRuntime();
    runtime.ask(terminal(command));
    runtime.ask();
    expect(['a.test', 'b.test'].map((host) => runtime.label(host))).toEqual(expected);
  });

  test('an installer accounts only for its own registry', () => {
    const runtime = new RemoteRuntime();
    runtime.ask(terminal('pip install boto3'));
    const labels = ['pypi.org', 'crates.io'].map((host) => runtime.label(host, { category: 'package-registry' }));
    expect(labels).toEqual(['agent during-tool-call', UNKNOWN]);
  });

  test.each([
    ['web_search', { query: 'tides' }, UNKNOWN],
    ['mcp__weather__forecast', { city: 'Utrecht' }, UNKNOWN],
    ['todoist_add_task', { title: 'Shop' }, UNKNOWN],
    ['memory', { text: 'Ann likes tea.' }, UNKNOWN],
    ['delegate_task', { goal: 'Book it.' }, UNKNOWN],
    ['read', { path: 'https://new.test/page' }, 'agent tool-input'],
    ['read', { path: 'notes.md' }, BETWEEN],
    ['final_answer', { answer: 'Done.' }, BETWEEN],
    ['write', { path: 'notes.md', content: 'See https://new.test/page.' }, BETWEEN],
  ])('while %s is open with %j, a new host is %s', (name, input, expected) => {
    const runtime = new RemoteRuntime();
    runtime.ask([name, input]);
    expect(runtime.label('new.test')).toBe(expected);
  });

  test("a new connection to a model that nobody named is the runtime's, unless a call names its host", () => {
    const runtime = new RemoteRuntime({ remoteRuntimes: true });
    const reply = (input) => asServerSentEvents(chatChunks({ id: input.url ?? 'first', name: 'look_up', input }));
    const unnamed = { host: 'llm.test', category: 'other', request: { messages, tools: TOOLS } };
    runtime.exchange({ ...unnamed, body: reply({}) });
    expect(runtime.label('llm.test')).toBe('runtime model-call');
    runtime.exchange({ ...unnamed, body: reply({ url: 'https://llm.test/docs' }) });
    expect(runtime.label('llm.test')).toBe('agent tool-input');
  });

  test('a call that delegates causes no traffic once its sub-agent is being read', () => {
    const runtime = new RemoteRuntime();
    runtime.ask(['Task', { prompt: 'Look it up.' }]);
    runtime.exchange({ request: { messages, tools: TOOLS }, body: text });
    expect(runtime.label('new.test')).toBe(BETWEEN);
  });

  test('a fetch whose result never came stops being evidence, unlike a slow command', () => {
    const runtime = new RemoteRuntime();
    runtime.ask(['web_fetch', { url: 'https://fetched.test/' }], terminal('git clone https://cloned.test/'));
    const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 121_000);
    onTestFinished(() => clock.mockRestore());
    expect([runtime.label('fetched.test'), runtime.label('cloned.test')]).toEqual([UNKNOWN, 'agent tool-input']);
  });

  test("a tool's request to a path that looks like inference is not the runtime's model call", () => {
    const runtime = new RemoteRuntime();
    runtime.ask(['http_request', { method: 'POST', url: 'https://shop.test/api/chat' }]);
    expect(runtime.label('shop.test', { method: 'POST', path: '/api/chat' })).toBe(UNKNOWN);
  });

  test.each([
    ['before', [sideCall, { path: '/ask' }]],
    ['after', [{ path: '/ask' }, sideCall]],
  ])('a readable side call %s an unread prompt does not show that no tool is running', (_, exchanges) => {
    const runtime = new RemoteRuntime();
    for (const exchange of exchanges) runtime.exchange(exchange);
    expect(runtime.label('a.test')).toBe(UNKNOWN);
  });

  test.each([
    ['https://ann:p@ss#word@a.test/', ['a.test']],
    ['https://a.test?mail=ann@private.test', ['a.test']],
    ['run()\n//hunter2', []],
    ['https://bücher.test/', ['xn--bcher-kva.test']],
  ])('of the input %j, only the hosts %j are kept', (code, hosts) => {
    const runtime = new RemoteRuntime();
    runtime.ask(['run_code', { code }]);
    expect(runtime.toolCalls[0].hosts).toEqual(hosts);
  });

  test.each(['https://cdn.test/a?from=https://b.test', '//cdn.test/a'])(
    "a redirect to %s makes its host the call's",
    (location) => {
      const runtime = new RemoteRuntime();
      runtime.ask(['web_fetch', { url: 'https://a.test/' }]);
      expect(runtime.label('cdn.test')).toBe(UNKNOWN);
      runtime.attribute('a.test', { method: 'GET', path: '/' }).observer.response(302, { location });
      expect(runtime.label('cdn.test')).toBe('agent tool-input');
    },
  );

  test.each([
    ['Hello.', BETWEEN],
    ['```sh\ncurl a.test\n```', UNKNOWN],
  ])('where no tools are offered, the reply %j leaves traffic %s', (content, expected) => {
    const runtime = new RemoteRuntime();
    runtime.exchange({
      request: { messages },
      body: JSON.stringify({ choices: [{ message: { content } }] }),
      headers: {},
    });
    expect(runtime.label('a.test')).toBe(expected);
  });

  test("one client's calls say nothing of another's traffic", () => {
    const runtime = new RemoteRuntime();
    runtime.ask(terminal('curl https://a.test/'));
    expect(runtime.label('a.test', { source: '203.0.113.3' })).toBe(UNKNOWN);
  });

  test("start-up is the runtime's only on the operator's word, and never by a DNS query", () => {
    expect(new RemoteRuntime().label('a.test')).toBe(UNKNOWN);
    const runtime = new RemoteRuntime({ remoteRuntimes: true });
    expect([runtime.label('a.test'), runtime.label('a.test', { channel: 'dns' })]).toEqual([
      'runtime before-model',
      UNKNOWN,
    ]);
  });

  test('a conversation that began elsewhere is reported, and may have left a process', () => {
    const runtime = new RemoteRuntime({ remoteRuntimes: true });
    runtime.label('a.test');
    runtime.exchange({ request: { tools: TOOLS, messages: [{ role: 'tool', tool_call_id: 'earlier' }] }, body: text });
    expect([runtime.notices, runtime.label('b.test')]).toEqual([['missed-start'], UNKNOWN]);
  });

  test('a runtime label, which tools inherit, holds only where no tool can be behind it', () => {
    const runtime = new RemoteRuntime({ declared: { origin: 'runtime', by: 'listener' } });
    const labels = (...hosts) => hosts.map((host) => runtime.label(host));
    expect(labels('early.test')).toEqual(['runtime listener']);
    runtime.exchange({ path: '/ask' });
    expect(labels('unread.test')).toEqual(['unknown inherited-label']);
    runtime.ask(terminal('python job.py https://named.test/'));
    expect(labels('named.test', 'other.test')).toEqual(['agent tool-input', 'unknown inherited-label']);
    runtime.ask();
    expect(labels('later.test')).toEqual(['runtime listener']);
  });
});
