// Anthropic's Messages, also as Vertex AI serves them (`rawPredict`).
import { countIn, fieldsOf, itemsOf, nameIn } from '../../json.ts';
import { type InferenceApi, type ReplySink, sinceLastReply } from './api.ts';

export const anthropicMessages: InferenceApi = {
  path: /\/v1\/messages\/?$|\/anthropic\/models\/(?!count-tokens)(?<model>[^/]+):(?:streamR|r)awPredict$/,

  readRequest({ model, messages, tools }) {
    if (!Array.isArray(messages)) return undefined;
    const results = sinceLastReply(itemsOf(messages), ({ role }) => role === 'assistant')
      .flatMap(({ content }) => itemsOf(content))
      .filter(({ type }) => type === 'tool_result')
      .map(({ tool_use_id }) => ({ id: nameIn(tool_use_id) }));
    return { model: nameIn(model), offersTools: itemsOf(tools).length > 0, results };
  },

  readReply(message, reply) {
    const { type, index } = message;
    if (type === 'message_start') {
      reply.recognise();
      readUsage(fieldsOf(message.message), reply);
    } else if (type === 'content_block_start') {
      // A `server_tool_use` block runs at the provider, and its input is ignored for want of a name.
      const { type: block, id, name, input } = fieldsOf(message.content_block);
      if (block === 'tool_use') reply.toolCallPart(index, { id, name, input });
    } else if (type === 'content_block_delta') {
      const { text, partial_json } = fieldsOf(message.delta);
      reply.text(text);
      if (partial_json !== undefined) reply.toolCallPart(index, { inputFragment: partial_json });
    } else if (type === 'content_block_stop') reply.endToolCall(index);
    else if (type === 'message_delta') readUsage(message, reply);
    else if (type === 'message_stop') reply.finish();
    else if (type === 'error') reply.fail();
    else if (Array.isArray(message.content)) readWhole(message, reply);
  },
};

function readWhole(message: Record<string, unknown>, reply: ReplySink): void {
  reply.recognise();
  for (const { type, id, name, input, text } of itemsOf(message.content)) {
    if (type === 'tool_use') reply.toolCall({ id, name, input });
    else reply.text(text);
  }
  readUsage(message, reply);
  reply.finish();
}

function readUsage({ usage }: Record<string, unknown>, reply: ReplySink): void {
  const { input_tokens, cache_creation_input_tokens, cache_read_input_tokens, output_tokens } = fieldsOf(usage);
  reply.usage(countIn(input_tokens, cache_creation_input_tokens, cache_read_input_tokens), countIn(output_tokens));
}
