// A scripted stand-in for an agent runtime that behaves as Hermes does. Its requests are real.
import { setTimeout as sleep } from 'node:timers/promises';
import { DemoClient } from './client.ts';
import { CHAT_HOST, type Completion, type DemoSettings, MODEL_HOST, TOOLS, type ToolRequest } from './script.ts';
import { startProgram } from './start-program.ts';

const DOH_RESOLVERS = ['dns.google', 'cloudflare-dns.com'];
/** A documentation address, in place of the one that a real runtime has built in. */
const FALLBACK_ADDRESS = '203.0.113.10';
const MODEL_CATALOGUE = 'hermes-agent.nousresearch.com';
const DISCOVERY_ROUNDS = 2;
const RETRY_MS = 90;
const SYSTEM_PROMPT = 'You look after releases, and have a terminal and a web tool. '.repeat(60);

export async function runRuntime(settings: DemoSettings): Promise<void> {
  const client = new DemoClient(settings);
  const chat = `http://${CHAT_HOST}:${settings.port}`;
  if (!settings.offSwitchesSet) {
    await startProgram('pip install boto3 edge-tts', settings);
    await discoverFallback(client);
  }
  const text = await takeTurn(await client.fetch(`${chat}/updates`), client, settings);
  await client.fetch(`${chat}/messages`, { text });
  if (!settings.offSwitchesSet) await client.connect(MODEL_CATALOGUE);
}

async function discoverFallback(client: DemoClient): Promise<void> {
  for (let round = 0; round < DISCOVERY_ROUNDS; round++) {
    await sleep(RETRY_MS);
    await Promise.all(DOH_RESOLVERS.map((resolver) => client.connect(resolver)));
    await sleep(RETRY_MS);
    await client.connect(FALLBACK_ADDRESS);
  }
}

/** Holds a Chat Completions conversation until the model calls no more tools, and yields its last reply. */
async function takeTurn(prompt: string, client: DemoClient, settings: DemoSettings): Promise<string | null> {
  const url = `http://${MODEL_HOST}:${settings.port}/v1/chat/completions`;
  const messages: object[] = [
    { role: 'system', content: SYSTEM_PROMPT },
    { role: 'user', content: prompt },
  ];
  for (;;) {
    const reply = await client.fetch(url, { model: 'scripted', messages, tools: TOOLS });
    const [{ message }] = (JSON.parse(reply) as Completion).choices;
    if (!message.tool_calls) return message.content;
    messages.push(message);
    for (const { id, function: call } of message.tool_calls) {
      await useTool(JSON.parse(call.arguments), client, settings);
      messages.push({ role: 'tool', tool_call_id: id, content: 'The tool has finished.' });
    }
  }
}

async function useTool(input: ToolRequest['input'], client: DemoClient, settings: DemoSettings): Promise<void> {
  if ('command' in input) {
    await startProgram(input.command, settings);
    return;
  }
  const { protocol, hostname } = new URL(input.url);
  await client.lookUp(hostname);
  await (protocol === 'https:' ? client.connect(hostname) : client.fetch(input.url));
}
