import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createAttributor } from '../../../attribution/create-attributor.ts';
import { formatHookMessage, parseHookMessage } from '../../../attribution/hooks/message.ts';
import { OUTGATE, outgate } from '../../support/outgate.ts';
import { Running } from '../../support/process.ts';

const tool_input = { prompt: 'Read https://ann:hunter2@Docs.test/a?key=hunter2 and http://[2001:db8::1]:80/' };
const common = { session_id: 's', tool_name: 'fetch', tool_input };
const MESSAGES = {
  Hermes: [{ ...common, hook_event_name: 'pre_tool_call', extra: { tool_call_id: 'c', turn_id: 7 } }, 'c', '7'],
  'Claude Code': [{ ...common, hook_event_name: 'PreToolUse', tool_use_id: 'c' }, 'c', undefined],
  Codex: [{ ...common, hook_event_name: 'PreToolUse', tool_use_id: 'c', turn_id: 't' }, 'c', 't'],
  'Gemini CLI': [{ ...common, hook_event_name: 'BeforeTool' }, undefined, undefined],
};

describe('hook JSON', () => {
  test.each(Object.entries(MESSAGES))('of %s is understood', (_, [json, id, turn]) => {
    const message = parseHookMessage(JSON.stringify(json));
    const hosts = ['docs.test', '2001:db8::1'];
    expect(message).toMatchObject({ phase: 'tool-start', name: 'fetch', session: 's', id, turn, input: { hosts } });
    expect(parseHookMessage(formatHookMessage(message))).toEqual(message);
  });

  test.each(['', '{', 'null', '[]', '{"hook_event_name":"constructor"}', '{"hook_event_name":"PreToolUse"}'])(
    '%j is no message',
    (input) => expect(parseHookMessage(input)).toBeUndefined(),
  );

  test('of any shape gives a small message or none', () => {
    const fields = ['tool_name', 'tool_input', 'extra', 'session_id', 'turn_id'].map((name) => [name, fc.jsonValue()]);
    const json = fc.record({ hook_event_name: fc.constant('PreToolUse'), ...Object.fromEntries(fields) });
    const property = fc.property(
      json,
      (each) => JSON.stringify(parseHookMessage(JSON.stringify(each)) ?? '').length < 12_000,
    );
    fc.assert(property, { seed: 4, numRuns: 500 });
    const deep = `{"hook_event_name":"BeforeTool","tool_name":"a","tool_input":${'['.repeat(1e5)}${']'.repeat(1e5)}}`;
    expect(parseHookMessage(deep)?.input.hosts ?? []).toEqual([]);
  });
});

test('where no process can be seen, hooks count for the address that sent them, turn by turn', () => {
  const { hook, attribute } = createAttributor({ lookUpProcesses: false, namedModels: () => 'remote' });
  const send = (hook_event_name) => hook(JSON.stringify({ ...common, hook_event_name }), undefined, '203.0.113.2');
  const declared = { origin: 'runtime', by: 'listener' };
  const judge = (source) => attribute({ declared, source, channel: 'connect', host: 'docs.test', category: 'other' });
  for (const turn of ['1', '2']) {
    send('BeforeAgent');
    send('BeforeTool');
    expect(judge('203.0.113.2')).toMatchObject({ origin: 'agent', evidence: 'hook', tool: { name: 'fetch', turn } });
    expect(judge('203.0.113.3').origin).toBe('runtime');
    send('AfterTool');
    expect(judge('203.0.113.2').origin).toBe('runtime');
  }
});

describe('outgate hook', () => {
  const input = JSON.stringify(MESSAGES.Codex[0]);

  async function proxy(handler) {
    const server = createServer(handler);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close().closeAllConnections());
    return `127.0.0.1:${server.address().port}`;
  }

  test("posts through the proxy, with its credentials and without the tool's input", async () => {
    const received = [];
    const address = await proxy(async (request, response) => {
      received.push({ url: request.url, login: request.headers['proxy-authorization'], body: await text(request) });
      response.writeHead(204).end();
    });
    const outcome = await outgate(['hook'], { input, env: { HTTPS_PROXY: `http://runtime:x@${address}` } });
    expect(outcome).toMatchObject({ code: 0, stdout: '' });
    expect(received).toMatchObject([{ url: 'http://outgate.invalid/hook', login: `Basic ${btoa('runtime:x')}` }]);
    expect(received[0].body).not.toMatch(/hunter2|Read/);
  });

  test.each([
    ['a proxy that never answers', () => {}, [], input],
    ['a proxy that hangs up', (request) => request.destroy(), [], input],
    ['input that is not JSON', () => {}, [], 'hello'],
    ['wrong usage', () => {}, ['--what', 'ever', '--proxy'], input],
  ])('exits 0 and prints nothing on %s', async (_, handler, args, input) => {
    const env = { OUTGATE_CONTROL: await proxy(handler) };
    expect(await outgate(['hook', ...args], { input, env })).toMatchObject({ code: 0, stdout: '' });
  });

  test('gives up on input that never ends', async () => {
    const env = { OUTGATE_CONTROL: await proxy(() => {}) };
    expect(await new Running([...OUTGATE, 'hook'], { env }).exited).toMatchObject({ code: 0, stdout: '' });
  });
});
