import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { RemoteRuntime } from './model/remote-runtime.ts';
import { asServerSentEvents } from './model-streams.ts';
import { madeUpProcess } from './process/made-up.ts';

const FOR_CALL = 'agent during-tool-call';
const USED_BEFORE = 'runtime host-used-before';
const ASSISTANT = madeUpProcess('node assistant.js');

const SERVER = { host: 'tools.test', category: 'other', path: '/mcp' };
const POST = { method: 'POST', path: '/mcp' };
const LISTED = { jsonrpc: '2.0', id: 1, result: { tools: [{ name: 'look-up' }, { name: 'scrape' }] } };
const LIST = { ...SERVER, request: { method: 'tools/list' }, body: asServerSentEvents([LISTED]), step: 7 };
const callOf = (name) => ({ ...SERVER, request: { method: 'tools/call', params: { name } } });

describe.each([
  ['with its process', ASSISTANT, 'unknown own-process'],
  ['without its process', undefined, 'unknown no-process'],
])('a runtime, %s,', (_, process, UNKNOWN) => {
  function started(list = LIST) {
    const runtime = new RemoteRuntime({ process, remoteRuntimes: true });
    runtime.exchange(list);
    return runtime;
  }

  test.each([
    ['look-up', { topic: 'tides' }],
    ['far_look_up', { topic: 'tides' }],
    ['mcp__far__scrape', { url: 'https://page.test/' }],
    ['far-scrape', { url: 'https://page.test/' }],
    ['call_tool', { name: 'far__scrape' }],
  ])("posts to a remote MCP server for the agent's call of %s", (name, input) => {
    const runtime = started();
    runtime.ask([name, input]);
    expect([runtime.label('tools.test'), runtime.label('tools.test', POST)]).toEqual([FOR_CALL, FOR_CALL]);
    expect(runtime.attribute('tools.test', POST).tool.name).toBe(name);
    runtime.ask();
    expect(runtime.attribute('tools.test', POST).origin).toBe('runtime');
  });

  test('posts for a call until the server has accepted it', () => {
    const runtime = started();
    runtime.ask(['scrape', {}], ['scrape', {}]);
    runtime.exchange({ ...SERVER, request: { method: 'initialize' } });
    runtime.exchange({ ...callOf('scrape'), status: 401 });
    runtime.exchange(callOf('scrape'));
    expect(runtime.label('tools.test', POST)).toBe(FOR_CALL);
    const observer = runtime.begin(callOf('scrape'));
    expect(runtime.label('tools.test', POST)).toBe(UNKNOWN);
    observer.end(true);
    expect(runtime.label('tools.test', POST)).toBe(USED_BEFORE);
  });

  test.each([
    ['a tool that the server did not list', LIST, 'rescrape', UNKNOWN],
    ['a list that was not read', { ...LIST, headers: { 'content-encoding': 'lzma' } }, 'scrape', UNKNOWN],
    [
      'a compressed list',
      { ...LIST, headers: { 'content-encoding': 'gzip' }, body: gzipSync(JSON.stringify(LISTED)) },
      'scrape',
      FOR_CALL,
    ],
  ])('posts to a remote MCP server, with %s', (_, list, name, expected) => {
    const runtime = started(list);
    runtime.ask([name, { url: 'https://page.test/' }]);
    expect(runtime.label('tools.test', POST)).toBe(expected);
  });

  test("tells a gateway's MCP server from its model", () => {
    const gateway = { category: 'model' };
    const runtime = started({ ...LIST, ...gateway, host: 'model.test' });
    expect(runtime.answers).toEqual([]);
    runtime.ask(['scrape', {}]);
    expect([runtime.label('model.test', gateway), runtime.label('model.test', { ...gateway, ...POST })]).toEqual([
      'runtime model-call',
      FOR_CALL,
    ]);
  });

  test('may post to any API for a tool whose input names another host', () => {
    const request = { method: 'POST', path: '/rpc' };
    const runtime = started({ ...LIST, ...request });
    runtime.label('beat.test', { method: 'GET', path: '/' });
    runtime.ask(['scrape', { url: 'https://page.test/' }]);
    expect([runtime.label('tools.test'), runtime.label('tools.test', request)]).toEqual([UNKNOWN, UNKNOWN]);
    expect(runtime.label('beat.test', { method: 'GET', path: '/' })).toBe(USED_BEFORE);
  });
});

test("any bytes in a remote MCP server's exchange leave its next list readable", () => {
  const bytes = fc.oneof(fc.uint8Array(), fc.json()).map((each) => Buffer.from(each));
  const property = fc.property(bytes, bytes, (request, body) => {
    const runtime = new RemoteRuntime();
    runtime.ask();
    for (const changed of [{ request }, { body }, {}]) runtime.exchange({ ...LIST, ...changed });
    runtime.ask(['scrape', {}]);
    expect(runtime.label('tools.test', POST)).toBe(FOR_CALL);
  });
  fc.assert(property, { seed: 14, numRuns: 40 });
});

describe('a child from start-up', () => {
  function during(name: string, command: string) {
    const runtime = new RemoteRuntime({ process: ASSISTANT });
    const process = madeUpProcess(command, ASSISTANT);
    const label = (host, clues = {}) => runtime.label(host, { process, ...clues });
    runtime.exchange(LIST);
    runtime.ask();
    label('api.test', { method: 'POST', path: '/graphql' });
    runtime.ask([name, { city: 'Utrecht' }]);
    return label;
  }

  test.each([
    ['forecast', 'node mcp-server.js', FOR_CALL],
    ['weather-forecast', 'python weather.py', FOR_CALL],
    ['forecast', 'python weather.py', 'unknown long-lived-child'],
    ['forecast', 'node language-server.js', 'unknown helper-process'],
    ['web_search', 'node mcp-server.js', 'unknown helper-process'],
    ['mcp__far__look_up', 'node mcp-server.js', 'unknown helper-process'],
  ])('during a call of %s, `%s` goes to a new host as %s', (name, command, expected) => {
    expect(during(name, command)('new.test')).toBe(expected);
  });

  test.each([
    ['forecast', 'unknown helper-process'],
    ['mcp__weather__forecast', FOR_CALL],
  ])('half a minute into a call of %s, it goes to a new host as %s', (name, expected) => {
    const label = during(name, 'node mcp-server.js');
    const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 30_000);
    onTestFinished(() => clock.mockRestore());
    expect(label('new.test')).toBe(expected);
  });

  test('may repeat a POST of its own for a call', () => {
    const label = during('mcp__weather__forecast', 'node mcp-server.js');
    expect(label('api.test', { method: 'POST', path: '/graphql' })).toBe('unknown helper-process');
  });
});
