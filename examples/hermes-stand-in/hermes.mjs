#!/usr/bin/env node
// A STAND-IN for Hermes, not Hermes: a script that behaves on the network as Hermes 0.20 is documented to.
// The file's name makes outgate pick the Hermes profile. See README.md beside it.
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';

const STRAY_TOOL = 'curl -sS https://paste.elsewhere.test/';
const POLL_MS = 100;

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    config: { type: 'string', default: join(process.env.HERMES_HOME ?? join(homedir(), '.hermes'), 'config.yaml') },
    model: { type: 'string', default: 'https://llm.corp.test/v1' },
    tool: { type: 'string', multiple: true, default: ['curl -sS https://docs.corp.test/'] },
    stray: { type: 'boolean', default: false },
    serve: { type: 'boolean', default: false },
    port: { type: 'string', default: '8642' },
    memory: { type: 'string', default: 'stand-in-memory.json' },
    forget: { type: 'boolean', default: false },
    wait: { type: 'boolean', default: false },
  },
});

async function gateway() {
  const [{ parse }, { Agent }, { attempt, dispatcher, say }, { startUp }] = await Promise.all([
    import('yaml'),
    import('./agent.mjs'),
    import('./network.mjs'),
    import('./startup.mjs'),
  ]);
  const config = (existsSync(flags.config) && parse(readFileSync(flags.config, 'utf8'))) || {};
  // Hermes gives these to every child, its own installer included, so they mark nothing.
  Object.assign(process.env, { HERMES_SESSION_ID: 'stand-in', HERMES_AGENT: '1', AI_AGENT: 'hermes' });
  const remembers = flags.serve && !flags.forget;
  const history = remembers && existsSync(flags.memory) ? JSON.parse(readFileSync(flags.memory, 'utf8')) : [];
  const agent = new Agent({ model: flags.model, config, history });

  say('a script that replays what Hermes does on the network; it is not Hermes');
  await startUp(config);
  if (flags.serve) return serve(agent, remembers).then(() => say(`up on port ${flags.port}`));
  for (const command of flags.stray ? [...flags.tool, STRAY_TOOL] : flags.tool) {
    if (await attempt('turn', async () => agent.judge(await agent.ask(`Run: ${command}`)))) continue;
    process.exitCode = 1;
    break;
  }
  await dispatcher.destroy();
}

/** A port on loopback takes the place of the messaging channel. */
async function serve(agent, remembers) {
  const server = createServer(async (message, response) => {
    try {
      const reply = message.method === 'POST' ? await agent.ask(await text(message)) : 'up';
      if (remembers) writeFileSync(flags.memory, JSON.stringify(agent.history));
      response.end(reply);
    } catch (error) {
      response.writeHead(502).end(error.message);
    }
  });
  await once(server.listen(flags.port, '127.0.0.1'), 'listening');
  process.on('SIGTERM', () => process.exit(0));
}

async function tellGateway(method, body) {
  const [response] = await once(request({ host: '127.0.0.1', port: flags.port, method }).end(body), 'response');
  const reply = await text(response);
  if (response.statusCode !== 200) throw new Error(reply);
  console.log(reply);
}

async function status() {
  for (;;) {
    try {
      return await tellGateway('GET');
    } catch (error) {
      if (!flags.wait) throw error;
      await sleep(POLL_MS);
    }
  }
}

const [name = 'gateway', ...words] = positionals;
const commands = { gateway, status, ask: () => tellGateway('POST', words.join(' ')) };
try {
  if (!Object.hasOwn(commands, name)) throw new Error(`the commands are ${Object.keys(commands).join(', ')}`);
  await commands[name]();
} catch (error) {
  console.error(`[Hermes stand-in] ${name}: ${error.message}`);
  process.exit(1);
}
