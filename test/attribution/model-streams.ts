// Streamed replies in each API's own format: one tool call, or with none a short text.

export interface ScriptedCall {
  id: string;
  name: string;
  input: object;
  /** The Responses API keeps an MCP server's name apart from its tool's. */
  namespace?: string;
}

export const USAGE = { input: 120, output: 30 };
const TEXT = 'Done.';

const halves = (text: string) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];

export function asServerSentEvents(events: { type?: string }[]): string {
  return events
    .map((event) => `${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`)
    .join('');
}

export function chatChunks(call?: ScriptedCall): object[] {
  const deltas = call
    ? [
        { tool_calls: [{ index: 0, id: call.id, type: 'function', function: { name: call.name, arguments: '' } }] },
        ...halves(JSON.stringify(call.input)).map((part) => ({
          tool_calls: [{ index: 0, function: { arguments: part } }],
        })),
      ]
    : [{ content: TEXT }];
  return [
    ...deltas.map((delta) => ({ choices: [{ index: 0, delta: { role: 'assistant', ...delta } }] })),
    { choices: [{ index: 0, delta: {}, finish_reason: call ? 'tool_calls' : 'stop' }] },
    { choices: [], usage: { prompt_tokens: USAGE.input, completion_tokens: USAGE.output } },
  ].map((chunk) => ({ id: 'chat-1', object: 'chat.completion.chunk', ...chunk }));
}

export function responsesEvents(call?: ScriptedCall): object[] {
  const item = call
    ? {
        type: 'function_call',
        name: call.name,
        namespace: call.namespace,
        call_id: call.id,
        arguments: JSON.stringify(call.input),
      }
    : { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: TEXT }] };
  const id = `response-${call?.id}`;
  const usage = { input_tokens: USAGE.input, output_tokens: USAGE.output, total_tokens: USAGE.input + USAGE.output };
  return [
    { type: 'response.created', response: { id } },
    { type: 'response.output_item.done', item },
    { type: 'response.completed', response: { id, output: [item], usage } },
  ];
}

export function anthropicEvents(call?: ScriptedCall): object[] {
  const usage = {
    input_tokens: USAGE.input - 100,
    cache_creation_input_tokens: 40,
    cache_read_input_tokens: 60,
    output_tokens: 1,
  };
  const block = call ? { type: 'tool_use', id: call.id, name: call.name, input: {} } : { type: 'text', text: '' };
  const deltas = call
    ? halves(JSON.stringify(call.input)).map((partial_json) => ({ type: 'input_json_delta', partial_json }))
    : [{ type: 'text_delta', text: TEXT }];
  const message = { id: `msg_${call?.id}`, type: 'message', role: 'assistant', model: 'scripted', content: [], usage };
  return [
    { type: 'message_start', message },
    { type: 'content_block_start', index: 0, content_block: block },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index: 0, delta })),
    { type: 'content_block_stop', index: 0 },
    {
      type: 'message_delta',
      delta: { stop_reason: call ? 'tool_use' : 'end_turn' },
      usage: { output_tokens: USAGE.output },
    },
    { type: 'message_stop' },
  ];
}

export function geminiChunks(call?: ScriptedCall): object[] {
  const content = {
    role: 'model',
    parts: [call ? { functionCall: { name: call.name, args: call.input } } : { text: TEXT }],
  };
  const usageMetadata = {
    promptTokenCount: USAGE.input,
    candidatesTokenCount: USAGE.output - 10,
    thoughtsTokenCount: 10,
  };
  return [{ candidates: [{ content, finishReason: 'STOP' }], usageMetadata }];
}
