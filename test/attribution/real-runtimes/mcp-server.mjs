// An MCP server over standard input, with a heartbeat of its own. Its one tool's input names no host.
import { get } from 'node:http';
import { createInterface } from 'node:readline';

const HEARTBEAT_MS = 1500;
const FORECAST = {
  name: 'forecast',
  description: "Looks up a city's weather.",
  inputSchema: { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] },
};

const visit = (url) =>
  new Promise((resolve) => get(url, (response) => response.resume().on('end', resolve)).on('error', resolve));

const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'weather', version: '1.0.0' },
  }),
  'tools/list': () => ({ tools: [FORECAST] }),
  'tools/call': async () => {
    await visit('http://mcp.agent.test/forecast');
    return { content: [{ type: 'text', text: 'Sunny.' }] };
  },
  ping: () => ({}),
};

const beat = () => visit('http://heartbeat.runtime.test/alive');
await beat();
setInterval(beat, HEARTBEAT_MS);

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const outcome = METHODS[method]
    ? { result: await METHODS[method](params) }
    : { error: { code: -32601, message: 'Method not found' } };
  console.log(JSON.stringify({ jsonrpc: '2.0', id, ...outcome }));
}
process.exit(0);
