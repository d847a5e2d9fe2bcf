// A scripted stand-in for an agent runtime, with the habits of Hermes. Its requests are real.
import { setTimeout as sleep } from 'node:timers/promises';
import { HOOK_PATH } from '../attribution/hooks/message.ts';
import { CONTROL_HOST } from '../core/control-host.ts';
import { play } from './actor.ts';
import { Client } from './client.ts';
import { CHAT_HOST, MODEL_HOST, type Stage, type ToolRequest } from './script.ts';

const DOH_RESOLVERS = ['dns.google', 'cloudflare-dns.com'];
/** A documentation address, in place of the one that a real runtime has built in. */
const FALLBACK_ADDRESS = '203.0.113.10';
const MODEL_CATALOGUE = 'hermes-agent.nousresearch.com';
const DISCOVERY_ROUNDS = 2;
const RETRY_MS = 90;
const PROMPT = 'You look after releases, and have a terminal and a web tool. '.repeat(60);

export async function runRuntime(stage: Stage): Promise<void> {
  const own = new Client(stage, 'runtime');
  const chat = `http://${CHAT_HOST}:${stage.port}`;
  if (!stage.offSwitchesSet) {
    await play('pip install boto3 edge-tts', stage);
    await discoverFallback(own);
  }
  await own.fetch(`${chat}/updates`);
  for (let turn = 0; ; turn++) {
    const reply = await own.fetch(`http://${MODEL_HOST}:${stage.port}/v1/chat/completions`, { turn, prompt: PROMPT });
    const { tool } = JSON.parse(reply) as { tool?: ToolRequest };
    if (!tool) break;
    await announce(own, 'pre_tool_call', tool, turn);
    await useTool(tool, stage);
    await announce(own, 'post_tool_call', tool, turn);
  }
  await own.fetch(`${chat}/messages`, { text: 'The release is ready.' });
  if (!stage.offSwitchesSet) await own.connect(MODEL_CATALOGUE);
}

async function discoverFallback(own: Client): Promise<void> {
  for (let round = 0; round < DISCOVERY_ROUNDS; round++) {
    await sleep(RETRY_MS);
    await Promise.all(DOH_RESOLVERS.map((resolver) => own.connect(resolver)));
    await sleep(RETRY_MS);
    await own.connect(FALLBACK_ADDRESS);
  }
}

async function useTool({ name, url }: ToolRequest, stage: Stage): Promise<void> {
  if (name === 'terminal') {
    await play(`curl -s ${url}`, stage);
    return;
  }
  const { protocol, hostname } = new URL(url);
  const tool = new Client(stage, 'agent');
  // A look-up declares nothing. Only the hook tells outgate that a tool made it.
  await tool.lookUp(hostname);
  await (protocol === 'https:' ? tool.connect(hostname) : tool.fetch(url));
}

function announce(own: Client, event: string, { name, url }: ToolRequest, turn: number): Promise<string> {
  return own.fetch(`http://${CONTROL_HOST}${HOOK_PATH}`, {
    hook_event_name: event,
    tool_name: name,
    tool_input: { url },
    session_id: 'demo',
    extra: { tool_call_id: `call-${turn + 1}`, turn_id: String(turn + 1) },
  });
}
