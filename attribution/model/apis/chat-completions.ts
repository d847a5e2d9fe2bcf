// OpenAI's Chat Completions, which most other providers and local servers also speak.
import { countIn, fieldsOf, itemsOf, nameIn } from '../../json.ts';
import { type InferenceApi, sinceLastReply } from './api.ts';

export const chatCompletions: InferenceApi = {
  path: /(?:\/deployments\/(?<model>[^/]+))?\/chat\/completions\/?$/,

  readRequest({ model, messages, tools, functions }) {
    if (!Array.isArray(messages)) return undefined;
    const results = sinceLastReply(itemsOf(messages), ({ role }) => role === 'assistant')
      .filter(({ role }) => role === 'tool' || role === 'function')
      .map(({ tool_call_id, name }) => ({ id: nameIn(tool_call_id), name: nameIn(name) }));
    return { model: nameIn(model), offersTools: itemsOf(tools ?? functions).length > 0, results };
  },

  readReply({ choices, usage, error }, reply) {
    if (error) reply.fail();
    if (Array.isArray(choices)) reply.recognise();
    const [choice = {}] = itemsOf(choices);
    const { content, tool_calls, function_call } = fieldsOf(choice.delta ?? choice.message);
    reply.text(content);
    const calls = itemsOf(function_call ? [{ function: function_call }] : tool_calls);
    for (const [position, { index, id, function: called, custom }] of calls.entries()) {
      const { name, arguments: json, input } = fieldsOf(called ?? custom);
      const part = typeof json === 'object' ? { input: json } : { inputFragment: json ?? input };
      reply.toolCallPart(index ?? position, { id, name, ...part });
    }
    reply.usage(countIn(fieldsOf(usage).prompt_tokens), countIn(fieldsOf(usage).completion_tokens));
    if (choice.finish_reason) reply.finish();
  },
};
