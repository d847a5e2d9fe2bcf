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

const invoked = (events) =>
  awsEvents(events.map((event) => ({ bytes: Buffer.from(JSON.stringify(event)).toString('base64') })));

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
const interactions = ['swordfish', [{ type: 'function_result', call_id: 'call_1' }]].map((input) => ({
  model: 'm',
  tools: TOOLS,
  input,
}));

const ollamaCall = { message: { tool_calls: [{ function: { name: CALL.name, arguments: input } }] }, done: false };
const ollamaEnd = { done: true, prompt_eval_count: USAGE.input, eval_count: USAGE.output };
const converseUsage = { usage: { inputTokens: USAGE.input, outputTokens: USAGE.output } };
const toolUse = { toolUseId: CALL.id, name: CALL.name };
const converseReply = { output: { message: { content: [{ toolUse: { ...toolUse, input } }] } }, ...converseUsage };
const converseEvents = {
  messageStart: { role: 'assistant' },
  contentBlockStart: { contentBlockIndex: 0, start: { toolUse } },
  contentBlockDelta: { contentBlockIndex: 0, delta: { toolUse: { input: JSON.stringify(input) } } },
  contentBlockStop: { contentBlockIndex: 0 },
  messageStop: { stopReason: 'tool_use' },
  metadata: converseUsage,
};
const geminiPart = (functionCall) => ({ candidates: [{ content: { parts: [{ functionCall }] } }] });
const step = { type: 'function_call', id: CALL.id, name: CALL.name, arguments: input };
const interaction = {
  status: 'requires_action',
  usage: { total_input_tokens: USAGE.input, total_output_tokens: USAGE.output - 10, total_thought_tokens: 10 },
};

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
  'Messages through Bedrock': ['/model/m/invoke-with-response-stream', anthropic(), invoked(anthropicEvents(CALL))],
  'Chat Completions through Bedrock': ['/model/m/invoke-with-response-stream', chat(), invoked(chatChunks(CALL))],
  'Nova through Bedrock, streamed': [
    '/model/m/invoke-with-response-stream',
    converse,
    invoked(Object.entries(converseEvents).map(([type, event]) => ({ [type]: event }))),
  ],
  'Nova through Bedrock': ['/model/m/invoke', converse, whole(converseReply)],
  'Converse, streamed': ['/model/m/converse-stream', converse, awsEvents(Object.values(converseEvents))],
  Converse: ['/model/m/converse', converse, whole(converseReply)],
  'Gemini through Vertex AI, with streamed arguments': [
    '/v1/publishers/google/models/m:streamGenerateContent',
    gemini,
    sse([
      geminiPart({ name: CALL.name, willContinue: true }),
      ...[input.url.slice(0, 10), input.url.slice(10)].map((stringValue) =>
        geminiPart({ partialArgs: [{ jsonPath: '$.urls[0]', stringValue }], willContinue: true }),
      ),
      geminiPart({}),
      ...geminiChunks(),
    ]),
  ],
  'Interactions, streamed': [
    '/v1beta/interactions',
    interactions,
    sse([
      { event_type: 'step.start', index: 0, step: { ...step, arguments: {} } },
      { event_type: 'step.delta', index: 0, delta: { type: 'arguments_delta', arguments: JSON.stringify(input) } },
      { event_type: 'step.stop', index: 0 },
      { event_type: 'interaction.completed', interaction },
    ]),
  ],
  Interactions: ['/v1beta/interactions', interactions, whole({ ...interaction, steps: [step] })],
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
  [
    'an interaction in the background',
    { path: '/v1beta/interactions', request: interactions[0], ...whole({ status: 'in_progress', steps: [] }) },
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

test('a streamed command is put together from its parts', () => {
  const runtime = new RemoteRuntime();
  const parts = [
    ['$.commands[0]', 'cu'],
    ['$.commands[0]', 'rl a.test'],
    ['$.commands[1]', 'curl b.test'],
  ];
  const partialArgs = parts.map(([jsonPath, stringValue]) => ({ jsonPath, stringValue }));
  const reply = sse([geminiPart({ name: 'run', willContinue: true }), geminiPart({ partialArgs })]);
  runtime.exchange({ path: '/v1/models/m:streamGenerateContent', request: gemini[0], ...reply });
  expect(['a.test', 'b.test', 'c.test'].map((host) => runtime.attribute(host).origin)).toEqual([
    'agent',
    'agent',
    'runtime',
  ]);
});

test("tools that are offered among a Responses request's input make it a turn", () => {
  const runtime = new RemoteRuntime();
  const request = { input: [{ type: 'additional_tools', tools: TOOLS }, user] };
  runtime.exchange({ path: '/v1/responses', request, ...sse(responsesEvents()) });
  expect(runtime.modelCalls).toMatchObject([{ turn: '1' }]);
});

test("a model's ARN is read from the path", () => {
  const runtime = new RemoteRuntime();
  runtime.exchange({ path: '/model/arn%3Aprofile%2Fm/converse', request: converse[0], ...whole(converseReply) });
  expect(runtime.modelCalls).toMatchObject([{ model: 'arn:profile/m' }]);
});

test("some site's /v1/responses is no model", () => {
  const runtime = new RemoteRuntime({ remoteRuntimes: true });
  const { observer, category } = runtime.attribute('forms.test', { method: 'GET', path: '/v1/responses' });
  observer.response(200, {});
  observer.responseBody(Buffer.from([0xff, 0xff, 0xff]));
  expect([category, runtime.label('a.test')]).toEqual([undefined, 'runtime before-model']);
});

test.each(['model', 'other'])(
  'Responses over a WebSocket to a host of the category %s: each request is a model call, and the frames stay as they were',
  (category) => {
    const runtime = new RemoteRuntime({ remoteRuntimes: true });
    const { observer } = runtime.attribute('model.test', { category, method: 'GET', path: '/v1/responses' });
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
  },
);
