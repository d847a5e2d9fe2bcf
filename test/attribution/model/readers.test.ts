import { brotliCompressSync, constants, deflateSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Sender } from 'ws';
import { MAX_BODY_BYTES } from '../../../attribution/model/body.ts';
import {
  anthropicEvents,
  asServerSentEvents,
  chatChunks,
  geminiChunks,
  responsesEvents,
  USAGE,
} from '../model-streams.ts';
import { EVENT_STREAM, inPieces, RemoteRuntime, TOOLS } from './remote-runtime.ts';

const input = { url: 'https://docs.test/ünï?key=hunter2', note: 'swordfish "}\\' };
const CALL = { id: 'call_1', name: 'web_fetch', input };
const JSON_TYPE = { 'content-type': 'application/json' };
const AWS_TYPE = { 'content-type': 'application/vnd.amazon.eventstream' };
const user = { role: 'user', content: 'swordfish' };

const sse = (events) => ({ headers: EVENT_STREAM, body: asServerSentEvents(events) });
const whole = (reply) => ({ headers: JSON_TYPE, body: JSON.stringify(reply) });

function awsEvents(payloads) {
  const events = payloads.map((payload) => {
    const [headers, body] = [Buffer.from('\x0b:event-type\x07\x00\x05chunk'), Buffer.from(JSON.stringify(payload))];
    const prelude = Buffer.alloc(12);
    prelude.writeUInt32BE(16 + headers.length + body.length);
    prelude.writeUInt32BE(headers.length, 4);
    return Buffer.concat([prelude, headers, body, Buffer.alloc(4)]);
  });
  return { headers: AWS_TYPE, body: Buffer.concat(events) };
}

/** Each API's request with a prompt, and with the result of `CALL`. */
const chat = (result = { tool_call_id: 'call_1' }) => [
  { model: 'm', tools: TOOLS, messages: [user] },
  { model: 'm', tools: TOOLS, messages: [user, { role: 'assistant' }, { role: 'tool', ...result }] },
];
const responses = [
  { model: 'm', tools: TOOLS, input: 'swordfish' },
  {
    model: 'm',
    tools: TOOLS,
    input: [user, { type: 'function_call' }, { type: 'function_call_output', call_id: 'call_1' }],
  },
];
const blocks = (fields, result) => [
  { ...fields, messages: [user] },
  { ...fields, messages: [user, { role: 'assistant' }, { role: 'user', content: [result] }] },
];
const anthropic = (model?) => blocks({ model, tools: TOOLS }, { type: 'tool_result', tool_use_id: 'call_1' });
const converse = blocks({ toolConfig: { tools: TOOLS } }, { toolResult: { toolUseId: 'call_1' } });
const geminiResult = { role: 'user', parts: [{ functionResponse: { id: 'made-up', name: 'web_fetch' } }] };
const gemini = [[user], [user, { role: 'model' }, geminiResult]].map((contents) => ({
  contents,
  tools: [{ functionDeclarations: TOOLS }],
}));

const ollamaCall = { message: { tool_calls: [{ function: { name: CALL.name, arguments: input } }] }, done: false };
const ollamaEnd = { done: true, prompt_eval_count: USAGE.input, eval_count: USAGE.output };
const converseUsage = { usage: { inputTokens: USAGE.input, outputTokens: USAGE.output } };
const toolUse = { toolUseId: CALL.id, name: CALL.name };

const FORMATS = {
  'Chat Completions, streamed': ['/v1/chat/completions', chat(), sse(chatChunks(CALL))],
  'Chat Completions, streamed under the content type of plain JSON': [
    '/v1/chat/completions',
    chat(),
    { ...sse(chatChunks(CALL)), headers: JSON_TYPE },
  ],
  'Chat Completions, whose runtime rewrites ids': [
    '/chat/completions',
    chat({ tool_call_id: 'call1' }),
    sse(chatChunks(CALL)),
  ],
  'Chat Completions': [
    '/openai/deployments/m/chat/completions',
    chat(),
    whole({
      choices: [
        { message: { tool_calls: [{ id: CALL.id, function: { name: CALL.name, arguments: JSON.stringify(input) } }] } },
      ],
      usage: chatChunks().at(-1).usage,
    }),
  ],
  'Responses, streamed with no content type': [
    '/v1/responses',
    responses,
    { ...sse(responsesEvents(CALL)), headers: {} },
  ],
  Responses: ['/v1/responses', responses, whole(responsesEvents(CALL).at(-1).response)],
  'Messages, streamed': ['/v1/messages', anthropic('m'), sse(anthropicEvents(CALL))],
  Messages: [
    '/v1/messages',
    anthropic('m'),
    whole({
      type: 'message',
      content: [
        { type: 'server_tool_use', id: 's', name: 'web_search' },
        { type: 'tool_use', ...CALL },
      ],
      usage: { input_tokens: USAGE.input, output_tokens: USAGE.output },
    }),
  ],
  'Messages through Vertex AI': [
    '/v1/publishers/anthropic/models/m:streamRawPredict',
    anthropic(),
    sse(anthropicEvents(CALL)),
  ],
  'Messages through Bedrock': [
    '/model/m/invoke-with-response-stream',
    anthropic(),
    awsEvents(anthropicEvents(CALL).map((event) => ({ bytes: Buffer.from(JSON.stringify(event)).toString('base64') }))),
  ],
  'Converse, streamed': [
    '/model/m/converse-stream',
    converse,
    awsEvents([
      { role: 'assistant' },
      { contentBlockIndex: 0, start: { toolUse } },
      { contentBlockIndex: 0, delta: { toolUse: { input: JSON.stringify(input) } } },
      { contentBlockIndex: 0 },
      { stopReason: 'tool_use' },
      converseUsage,
    ]),
  ],
  Converse: [
    '/model/m/converse',
    converse,
    whole({ output: { message: { content: [{ toolUse: { ...toolUse, input } }] } }, ...converseUsage }),
  ],
  'Gemini, streamed': ['/v1beta/models/m:streamGenerateContent', gemini, sse(geminiChunks(CALL))],
  'Gemini, as an array': ['/v1beta/models/m:streamGenerateContent', gemini, whole(geminiChunks(CALL))],
  'Gemini through Code Assist': [
    '/v1internal:generateContent',
    gemini.map((request) => ({ model: 'm', request })),
    whole({ response: geminiChunks(CALL)[0] }),
  ],
  'Ollama, streamed': [
    '/api/chat',
    chat({ tool_name: CALL.name }),
    {
      headers: { 'content-type': 'application/x-ndjson' },
      body: `${JSON.stringify(ollamaCall)}\n${JSON.stringify(ollamaEnd)}\n`,
    },
  ],
  'Ollama, streamed under the content type of plain JSON': [
    '/api/chat',
    chat({}),
    { headers: JSON_TYPE, body: `\n${JSON.stringify(ollamaCall)}\n${JSON.stringify(ollamaEnd)}` },
  ],
  Ollama: ['/api/chat', chat({}), whole({ ...ollamaCall, ...ollamaEnd })],
};

const READ = {
  model: 'm',
  succeeded: true,
  turn: '1',
  tools: [CALL.name],
  inputTokens: USAGE.input,
  outputTokens: USAGE.output,
};

describe.each(Object.entries(FORMATS))('%s', (_, [path, [prompt, withResult], reply]) => {
  test.each([1, 65_536])(
    'in pieces of %i bytes: a call is open from the reply to its result, and no text is kept',
    (step) => {
      const runtime = new RemoteRuntime();
      runtime.exchange({ path, request: prompt, step, ...reply });
      expect(runtime.modelCalls).toMatchObject([READ]);
      expect(runtime.attribute('docs.test')).toMatchObject({ origin: 'agent', tool: { name: CALL.name, turn: '1' } });

      runtime.begin({ path, request: withResult, step });
      expect(runtime.label('docs.test')).toBe('runtime between-tool-calls');
      expect(runtime.toolCalls).toMatchObject([{ hosts: ['docs.test'] }, { endedAt: expect.any(Number) }]);
      expect(JSON.stringify([runtime.modelCalls, runtime.toolCalls])).not.toMatch(/hunter2|swordfish/);
    },
  );

  test('survives any change to its bytes, and reports the call once', () => {
    const change = fc.tuple(
      fc.nat(),
      fc.nat(20),
      fc.oneof(
        fc.uint8Array(),
        fc.json().map((text) => Buffer.from(text)),
      ),
    );
    const mutate = (bytes, [at, length, insert]) => {
      const start = at % (bytes.length + 1);
      return Buffer.concat([bytes.subarray(0, start), insert, bytes.subarray(start + length)]);
    };
    const property = fc.property(fc.array(change, { maxLength: 3 }), fc.array(change), (toRequest, toReply) => {
      const runtime = new RemoteRuntime();
      const request = toRequest.reduce(mutate, Buffer.from(JSON.stringify(withResult)));
      runtime.exchange({ path, request, ...reply, body: toReply.reduce(mutate, Buffer.from(reply.body)), step: 50 });
      expect(runtime.modelCalls.length).toBeLessThanOrEqual(1);
    });
    fc.assert(property, { seed: 14, numRuns: 40 });
  });
});

const [request] = chat();
const stream = asServerSentEvents(chatChunks(CALL));

/** One raw block in a frame whose header asks for a window of `2 ** exponent` bytes. */
function zstd(text: string, exponent = 17): Buffer {
  const frame = Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, (exponent - 10) << 3, 0, 0, 0]);
  frame.writeUIntLE((Buffer.byteLength(text) << 3) | 1, 6, 3);
  return Buffer.concat([frame, Buffer.from(text)]);
}

describe('a compressed body', () => {
  test.each([
    ['gzip', (text) => gzipSync(text, { finishFlush: constants.Z_SYNC_FLUSH })],
    ['deflate', (text) => deflateSync(text, { finishFlush: constants.Z_SYNC_FLUSH })],
    ['br', (text) => brotliCompressSync(text, { finishFlush: constants.BROTLI_OPERATION_FLUSH })],
    ['zstd', zstd],
  ])('in %s is read before its stream has ended', (coding, compress) => {
    const runtime = new RemoteRuntime();
    const headers = { ...EVENT_STREAM, 'content-encoding': coding };
    const compressed = { request: compress(JSON.stringify(request)), body: compress(stream) };
    const observer = runtime.begin({ ...compressed, requestHeaders: headers, headers, step: 7 });
    expect(runtime.label('docs.test')).toBe('agent tool-input');
    observer.end(true);
    expect(runtime.modelCalls).toMatchObject([READ]);
  });
});

test('a tool that starts before its reply has ended is already open', () => {
  const runtime = new RemoteRuntime();
  runtime.begin({ request, body: asServerSentEvents(chatChunks(CALL).slice(0, -2)) });
  expect(runtime.label('docs.test')).toBe('agent tool-input');
});

test("a call in Gemini's streamed array is open before the array has ended", () => {
  const runtime = new RemoteRuntime();
  const body = `[${JSON.stringify(geminiChunks(CALL)[0])},`;
  runtime.begin({ path: '/v1beta/models/m:streamGenerateContent', request: gemini[0], headers: JSON_TYPE, body });
  expect(runtime.label('docs.test')).toBe('agent tool-input');
});

test('a call that came whole is open though its reply was then cut', () => {
  const runtime = new RemoteRuntime();
  runtime.begin({ request, body: asServerSentEvents(chatChunks(CALL).slice(0, -2)) }).end(false);
  expect(runtime.label('docs.test')).toBe('agent tool-input');
});

test.each([
  [
    'a Responses request in the background',
    { path: '/v1/responses', request: responses[0], ...whole({ status: 'queued', output: [] }) },
  ],
  ['a reply in an unknown coding', { headers: { 'content-encoding': 'lzma' }, body: stream }],
  ['a compression bomb', { headers: { 'content-encoding': 'gzip' }, body: gzipSync(Buffer.alloc(MAX_BODY_BYTES + 1)) }],
  ['a zstd window of 1 GB', { headers: { 'content-encoding': 'zstd' }, body: zstd(stream, 30) }],
  ['an endless event', { body: Buffer.alloc(MAX_BODY_BYTES + 1, 'a') }],
  ['a reply in another format', { headers: JSON_TYPE, body: '{"output_text":"hello"}' }],
  [
    'more calls than are followed',
    sse(Array.from({ length: 70 }, (_, id) => chatChunks({ id: `c${id}`, name: 'ls', input: {} })).flat()),
  ],
])('after %s, traffic is unknown and later replies are read', (_, reply) => {
  const runtime = new RemoteRuntime();
  runtime.ask();
  expect(runtime.label('before.test')).toBe('runtime between-tool-calls');
  runtime.exchange({ request, ...reply });
  expect(runtime.label('other.test')).toBe('unknown no-process');
  runtime.ask([CALL.name, input]);
  expect(runtime.label('docs.test')).toBe('agent tool-input');
});

test('bodies that never end share one budget, which they give back', () => {
  const runtime = new RemoteRuntime();
  const large = { request, body: 'data: {"choices":[],"usage":{"prompt_tokens":1}}'.padEnd(9e6), step: 9e6 };
  const observers = Array.from({ length: 8 }, () => runtime.begin(large));
  for (const observer of observers) observer.end(true);
  runtime.exchange(large);
  expect(runtime.modelCalls.map(({ inputTokens = 0 }) => inputTokens).join('')).toBe('111110001');
});

test('Responses over a WebSocket: each request is a model call, and the frames stay as they were', () => {
  const runtime = new RemoteRuntime();
  const { observer } = runtime.attribute('model.test', { category: 'model', method: 'GET', path: '/v1/responses' });
  const frame = (message, mask) =>
    Buffer.concat(Sender.frame(Buffer.from(JSON.stringify(message)), { fin: true, opcode: 1, mask, readOnly: true }));
  function exchange(prompt, events) {
    const sent = frame({ type: 'response.create', ...prompt }, true);
    const original = Buffer.from(sent);
    observer.requestBody(sent);
    expect(sent).toEqual(original);
    for (const event of events) inPieces(frame(event, false), 5, (chunk) => observer.responseBody(chunk));
  }
  observer.request({});
  observer.response(101, {});
  exchange({ ...responses[0], generate: false }, responsesEvents());
  exchange(responses[0], [{ keepalive: true }, ...responsesEvents(CALL)]);
  expect(runtime.label('docs.test')).toBe('agent tool-input');
  exchange({ model: 'm', previous_response_id: 'r', input: responses[1].input.slice(-1) }, responsesEvents());
  expect(runtime.label('docs.test')).toBe('runtime between-tool-calls');
  expect(runtime.modelCalls).toMatchObject([READ, { succeeded: true, turn: '1', tools: [] }]);

  observer.responseBody(Buffer.from([0xff, 0xff, 0xff]));
  expect(runtime.label('other.test')).toBe('unknown no-process');
  observer.end(true);
});
