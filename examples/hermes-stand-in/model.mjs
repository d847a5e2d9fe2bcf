#!/usr/bin/env node
// A scripted model for the stand-in. It speaks streamed Chat Completions, and knows three kinds of prompt.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

/** A rough figure for English text, so that the replies can state a usage. */
const CHARACTERS_PER_TOKEN = 4;

const tokensIn = (value) => Math.ceil(JSON.stringify(value).length / CHARACTERS_PER_TOKEN);

function replyTo(messages) {
  const { role, content } = messages.at(-1);
  if (role === 'tool') return { content: 'Done.' };
  const [, command] = /^Run: (.*)/s.exec(content) ?? [];
  if (command) {
    const call = { name: 'terminal', arguments: JSON.stringify({ command }) };
    return { tool_calls: [{ index: 0, id: `call_${messages.length}`, type: 'function', function: call }] };
  }
  if (!/which colou?r/i.test(content)) return { content: 'Noted.' };
  const told = messages
    .map((message) => /remember the colou?r (\w)(\w*)/i.exec(message.content ?? ''))
    .findLast(Boolean);
  return { content: told ? `${told[1].toUpperCase()}${told[2]}.` : 'I do not know.' };
}

export async function scriptedModel(request, response) {
  const { model, messages } = await json(request).catch(() => ({}));
  if (!messages?.length) return void response.writeHead(400).end('{"error":{"message":"No messages."}}');
  const delta = replyTo(messages);
  const chunks = [
    { choices: [{ index: 0, delta: { role: 'assistant', ...delta } }] },
    { choices: [{ index: 0, delta: {}, finish_reason: delta.tool_calls ? 'tool_calls' : 'stop' }] },
    { choices: [], usage: { prompt_tokens: tokensIn(messages), completion_tokens: tokensIn(delta) } },
  ];
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const chunk of chunks) {
    response.write(`data: ${JSON.stringify({ object: 'chat.completion.chunk', model, ...chunk })}\n\n`);
  }
  response.end('data: [DONE]\n\n');
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const port = Number(process.argv[2] ?? 8000);
  createServer(scriptedModel).listen(port, '127.0.0.1', () => console.log(`http://localhost:${port}/v1`));
}
