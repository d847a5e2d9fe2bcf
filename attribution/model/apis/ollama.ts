// Ollama's own chat and generate, streamed as one JSON object a line.
import { countIn, fieldsOf, itemsOf, nameIn } from '../../json.ts';
import { type InferenceApi, sinceLastReply } from './api.ts';

export const ollama: InferenceApi = {
  path: /\/api\/(?:chat|generate)$/,

  readRequest({ model, messages, prompt, tools }) {
    if (model === undefined) return undefined;
    const isWarmUp = itemsOf(messages).length === 0 && !prompt;
    const results = sinceLastReply(itemsOf(messages), ({ role }) => role === 'assistant')
      .filter(({ role }) => role === 'tool')
      .map(({ tool_call_id, tool_name }) => ({ id: nameIn(tool_call_id), name: nameIn(tool_name) }));
    return { model: nameIn(model), offersTools: itemsOf(tools).length > 0, results, isWarmUp };
  },

  readReply({ message, response, done, error, prompt_eval_count, eval_count }, reply) {
    if (error) reply.fail();
    if (typeof done === 'boolean') reply.recognise();
    const { content, tool_calls } = fieldsOf(message);
    reply.text(content ?? response);
    for (const { id, function: called } of itemsOf(tool_calls)) {
      reply.toolCall({ id, name: fieldsOf(called).name, input: fieldsOf(called).arguments });
    }
    reply.usage(countIn(prompt_eval_count), countIn(eval_count));
    if (done) reply.finish();
  },
};
