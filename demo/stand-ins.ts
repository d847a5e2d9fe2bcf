// The far side of the demo, all on loopback: a model, a chat service, a docs site, and the resolver that names them.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import dnsPacket from 'dns-packet';
import type { Endpoint } from '../core/endpoint.ts';
import { type AssistantMessage, CHAT_HOST, type Completion, DOCS_HOST, MODEL_HOST, toolRequests } from './script.ts';

const LOOPBACK = '127.0.0.1';
const NXDOMAIN = 3;
/** Enough to set the replies apart on the timeline. */
const THINKING_MS = 120;

/** A rough figure for English text, so that the replies can state a usage. */
const CHARACTERS_PER_TOKEN = 4;

const SITES: Record<string, (request: IncomingMessage) => Promise<string>> = {
  [MODEL_HOST]: async (request) => JSON.stringify(await complete(await text(request), request.socket.localPort ?? 0)),
  [CHAT_HOST]: async () => 'Prepare the release.',
  [DOCS_HOST]: async ({ url }) => `A line of ${url}.\n`.repeat(400),
};

async function complete(body: string, port: number): Promise<Completion> {
  const { messages } = JSON.parse(body) as { messages: { role: string }[] };
  const answered = messages.filter(({ role }) => role === 'tool').length;
  const next = toolRequests(port)[answered];
  const message: AssistantMessage = { role: 'assistant', content: next ? null : 'The release is ready.' };
  if (next) {
    const call = { name: next.name, arguments: JSON.stringify(next.input) };
    message.tool_calls = [{ id: `call_${answered + 1}`, type: 'function', function: call }];
  }
  const tokensIn = (json: string) => Math.ceil(json.length / CHARACTERS_PER_TOKEN);
  await sleep(THINKING_MS);
  return {
    choices: [{ finish_reason: next ? 'tool_calls' : 'stop', message }],
    usage: { prompt_tokens: tokensIn(body), completion_tokens: tokensIn(JSON.stringify(message)) },
  };
}

export interface StandIns {
  port: number;
  resolver: Endpoint;
  close(): void;
}

export async function startStandIns(): Promise<StandIns> {
  const web = createServer(async (request, response) => {
    const body = await SITES[request.headers.host?.split(':')[0] ?? '']?.(request).catch(() => undefined);
    response.writeHead(body === undefined ? 404 : 200).end(body);
  });
  const resolver = createSocket('udp4', (query, { port, address }) => {
    const reply = answer(query);
    if (reply) resolver.send(reply, port, address);
  });
  await Promise.all([once(web.listen(0, LOOPBACK), 'listening'), once(resolver.bind(0, LOOPBACK), 'listening')]);
  return {
    port: (web.address() as AddressInfo).port,
    resolver: { address: LOOPBACK, port: resolver.address().port },
    close() {
      web.close().closeAllConnections();
      resolver.close();
    },
  };
}

/** Nothing for a datagram that is not DNS. */
function answer(query: Buffer): Buffer | undefined {
  try {
    const { id, questions = [] } = dnsPacket.decode(query);
    const known = questions.filter(({ name }) => Object.hasOwn(SITES, name.toLowerCase()));
    return dnsPacket.encode({
      type: 'response',
      id,
      flags: dnsPacket.RECURSION_AVAILABLE | (known.length > 0 ? 0 : NXDOMAIN),
      questions,
      answers: known
        .filter(({ type }) => type === 'A')
        .map(({ name }) => ({ type: 'A', name, ttl: 60, data: LOOPBACK })),
    });
  } catch {
    return undefined;
  }
}
