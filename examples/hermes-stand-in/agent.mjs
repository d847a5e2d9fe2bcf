// The stand-in's agent loop: streamed Chat Completions, with a terminal tool and Hermes's hooks around it.
import { createParser } from 'eventsource-parser';
import { attempt, fetchText, run } from './network.mjs';

const SYSTEM = { role: 'system', content: 'You are a helpful agent with a terminal.' };
const TERMINAL = {
  type: 'function',
  function: {
    name: 'terminal',
    description: 'Runs a shell command.',
    parameters: { type: 'object', properties: { command: { type: 'string' } }, required: ['command'] },
  },
};
const MAX_REPLIES_PER_TURN = 20;

/** Nothing where the server answered with something other than a completion. */
async function complete(baseUrl, fields) {
  const body = JSON.stringify({ model: 'scripted', stream: true, stream_options: { include_usage: true }, ...fields });
  const headers = { 'content-type': 'application/json' };
  const deltas = [];
  const parser = createParser({
    onEvent: ({ data }) => data === '[DONE]' || deltas.push(...JSON.parse(data).choices.map(({ delta }) => delta)),
  });
  parser.feed(await fetchText(`${baseUrl}/chat/completions`, { method: 'POST', headers, body }));
  if (deltas.length === 0) return undefined;
  const calls = [];
  for (const { index, id, function: part } of deltas.flatMap(({ tool_calls }) => tool_calls ?? [])) {
    calls[index] ??= { id, type: 'function', function: { name: part.name, arguments: '' } };
    calls[index].function.arguments += part.arguments ?? '';
  }
  const content = deltas.map((delta) => delta.content ?? '').join('');
  return { role: 'assistant', content, tool_calls: calls.length > 0 ? calls : undefined };
}

export class Agent {
  #turns = 0;

  constructor({ model, config, history }) {
    Object.assign(this, { model, config, history });
  }

  /** One turn: yields the reply that calls no tool. */
  async ask(prompt) {
    this.#turns++;
    this.history.push({ role: 'user', content: prompt });
    for (let count = 0; count < MAX_REPLIES_PER_TURN; count++) {
      const reply = await complete(this.model, { messages: [SYSTEM, ...this.history], tools: [TERMINAL] });
      if (!reply) return this.#actUnprompted(prompt);
      this.history.push(reply);
      if (!reply.tool_calls) return reply.content;
      for (const { id, function: call } of reply.tool_calls) {
        const content = await this.#useTerminal(JSON.parse(call.arguments).command, id);
        this.history.push({ role: 'tool', tool_call_id: id, content });
      }
    }
    throw new Error(`no answer after ${MAX_REPLIES_PER_TURN} replies`);
  }

  /** As after each turn of `/goal`: a side call with no tools, to the judge that the settings name. */
  async judge(reply) {
    const baseUrl = this.config.auxiliary?.goal_judge?.base_url;
    const messages = [{ role: 'user', content: `Is the goal met? The last reply was: ${reply}` }];
    if (baseUrl) await attempt('goal judge', () => complete(baseUrl, { messages }));
  }

  /** Any web server will do for a model: the prompt's command is then run as if the model had asked for it. */
  async #actUnprompted(prompt) {
    const [, command] = /^Run: (.*)/s.exec(prompt) ?? [];
    return command ? this.#useTerminal(command, `call-${this.#turns}`) : '';
  }

  async #useTerminal(command, id) {
    await this.#callHooks('pre_tool_call', command, id);
    const script = `${command}\n__hermes_ec=$?\nexit $__hermes_ec`;
    const worked = await attempt(`tool ${command}`, () => run(['bash', '-c', script]));
    await this.#callHooks('post_tool_call', command, id);
    return worked ? 'The command worked.' : 'The command failed.';
  }

  async #callHooks(event, command, id) {
    const payload = JSON.stringify({
      hook_event_name: event,
      tool_name: 'terminal',
      tool_input: { command },
      session_id: process.env.HERMES_SESSION_ID,
      extra: { tool_call_id: id, turn_id: `turn-${this.#turns}` },
    });
    // Hermes runs a hook with no shell, so variables and operators stay as they are written.
    for (const hook of this.config.hooks?.[event] ?? []) {
      await attempt(`${event} hook`, () => run(hook.command.trim().split(/\s+/), payload));
    }
  }
}
