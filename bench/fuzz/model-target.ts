import assert from 'node:assert/strict';
import { gzipSync } from 'node:zlib';
import { createAttributor } from '../../attribution/create-attributor.ts';
import type { ModelCall, ToolCallSpan } from '../../core/conversation.ts';
import type { Target } from './fuzz.ts';

/** What the store is given for one exchange: 64 calls of 32 hosts each, at the most. */
const MAX_STORED_CHARACTERS = 1_200_000;

const SSE = { 'content-type': 'text/event-stream' };
const JSON_TYPE = { 'content-type': 'application/json' };
const input = { command: 'curl https://a.test/' };
const json = JSON.stringify(input);
const events = (...data: object[]) => data.map((each) => `data: ${JSON.stringify(each)}\n\n`).join('');
const chat = events({
  choices: [{ delta: { tool_calls: [{ index: 0, id: 'c', function: { name: 'sh', arguments: json } }] } }],
});
const done = {
  type: 'response.output_item.done',
  item: { type: 'function_call', name: 'sh', call_id: 'c', arguments: json },
};
const toolUse = { type: 'content_block_start', index: 0, content_block: { type: 'tool_use', id: 'c', name: 'sh' } };

function awsEvent(payload: object): Buffer {
  const event = Buffer.from(`${'\0'.repeat(12)}${JSON.stringify(payload)}\0\0\0\0`);
  event.writeUInt32BE(event.length);
  return event;
}

function zstdFrame(text: string): Buffer {
  const frame = Buffer.from(`\x28\xb5\x2f\xfd\0\x38\0\0\0${text}`, 'latin1');
  frame.writeUIntLE((text.length << 3) | 1, 6, 3);
  return frame;
}

const textFrame = (text: string) => Buffer.concat([Buffer.from([0x81, 126, 0, text.length]), Buffer.from(text)]);

/** The first byte of an input picks the row, and the rest is the reply. */
const EXCHANGES: [path: string, headers: Record<string, string>, reply: string | Buffer][] = [
  ['/v1/chat/completions', SSE, chat],
  ['/v1/chat/completions', { ...SSE, 'content-encoding': 'gzip' }, gzipSync(chat)],
  ['/v1/chat/completions', { ...SSE, 'content-encoding': 'zstd' }, zstdFrame(chat)],
  ['/v1/responses', SSE, events(done, { type: 'response.completed', response: { usage: { input_tokens: 1 } } })],
  ['/v1/responses', { upgrade: 'websocket' }, textFrame(JSON.stringify(done))],
  ['/v1/messages', SSE, events(toolUse, { type: 'content_block_delta', index: 0, delta: { partial_json: json } })],
  ['/v1/messages', JSON_TYPE, JSON.stringify({ content: [{ type: 'tool_use', id: 'c', name: 'sh', input }] })],
  [
    '/model/m/converse-stream',
    { 'content-type': 'application/vnd.amazon.eventstream' },
    awsEvent({ contentBlockIndex: 0, start: { toolUse: { toolUseId: 'c', name: 'sh' } } }),
  ],
  [
    '/models/m:generateContent',
    SSE,
    events({ candidates: [{ content: { parts: [{ functionCall: { name: 'sh', args: input } }] } }] }),
  ],
  [
    '/api/chat',
    { 'content-type': 'application/x-ndjson' },
    `${JSON.stringify({ done: true, message: { tool_calls: [{ function: { name: 'sh', arguments: input } }] } })}\n`,
  ],
];

const PROMPT = { type: 'response.create', model: 'm', messages: [{}], input: [], contents: [], tools: [{}] };

function maskedFrame(text: string): Buffer {
  return Buffer.concat([Buffer.from([0x81, 0x80 | text.length, 0, 0, 0, 0]), Buffer.from(text)]);
}

/** Reads the reply in pieces of `step` bytes, and yields all that would be stored. */
function read(bytes: Buffer, step: number): { calls: ModelCall[]; tools: ToolCallSpan[] } {
  const [path = '', headers = {}] = EXCHANGES[(bytes[0] ?? 0) % EXCHANGES.length] ?? [];
  const stored = { calls: [] as ModelCall[], tools: [] as ToolCallSpan[] };
  const { attribute } = createAttributor({
    lookUpProcesses: false,
    namedModels: () => 'remote',
    onModelCall: (call) => stored.calls.push(call),
    onToolCall: (call) => stored.tools.push(call),
  });
  const client = { process: undefined, declared: undefined, source: '203.0.113.2' };
  const method = headers.upgrade ? 'GET' : 'POST';
  const { observer } = attribute({
    ...client,
    channel: 'https',
    host: 'm.test',
    port: 443,
    category: 'model',
    method,
    path,
  });
  assert.ok(observer, 'an inference request is not observed');
  const prompt = JSON.stringify(PROMPT);
  observer.request({});
  if (!headers.upgrade) observer.requestBody(Buffer.from(prompt));
  observer.requestEnd();
  observer.response(headers.upgrade ? 101 : 200, headers);
  if (headers.upgrade) observer.requestBody(maskedFrame(prompt));
  for (let offset = 1; offset < bytes.length; offset += step)
    observer.responseBody(bytes.subarray(offset, offset + step));
  observer.end(true);
  return stored;
}

export const modelReply: Target = {
  name: 'model-reply',
  // Each input needs two new attributors, which cost far more than reading it.
  share: 0.02,
  samples: EXCHANGES.map(([, , reply], index) => Buffer.concat([Buffer.from([index]), Buffer.from(reply)])),
  check(bytes) {
    const original = Buffer.from(bytes);
    const stored = read(bytes, bytes.length);
    assert.deepEqual(bytes, original, 'reading changes the stream');
    assert.equal(stored.calls.length, 1, 'the call is not reported once');
    assert.ok(JSON.stringify(stored).length <= MAX_STORED_CHARACTERS, 'a reply is kept at any size');
    assert.equal(read(bytes, 7).calls.length, 1, 'in pieces, the call is not reported once');
    return stored.tools.length > 0 ? 'tool call' : 'no tool call';
  },
};
