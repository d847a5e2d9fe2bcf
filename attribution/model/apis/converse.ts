// Amazon Bedrock's Converse. A stream's events differ in their fields, so their type headers are not needed.
import { countIn, fieldsOf, itemsOf, nameIn } from '../../json.ts';
import { type InferenceApi, sinceLastReply } from './api.ts';

export const converse: InferenceApi = {
  path: /\/model\/(?<model>[^/]+)\/converse(?:-stream)?$/,

  readRequest({ messages, toolConfig }) {
    if (!Array.isArray(messages)) return undefined;
    const results = sinceLastReply(itemsOf(messages), ({ role }) => role === 'assistant')
      .flatMap(({ content }) => itemsOf(content))
      .filter(({ toolResult }) => toolResult)
      .map(({ toolResult }) => ({ id: nameIn(fieldsOf(toolResult).toolUseId) }));
    return { offersTools: itemsOf(fieldsOf(toolConfig).tools).length > 0, results };
  },

  readReply({ role, output, contentBlockIndex: key, start, delta, stopReason, usage, message }, reply) {
    if (typeof message === 'string') reply.fail();
    if (role || output) reply.recognise();
    for (const { text, toolUse } of itemsOf(fieldsOf(fieldsOf(output).message).content)) {
      const { toolUseId: id, name, input } = fieldsOf(toolUse);
      if (toolUse) reply.toolCall({ id, name, input });
      else reply.text(text);
    }
    const { text, toolUse } = fieldsOf(start ?? delta);
    const { toolUseId: id, name, input: inputFragment } = fieldsOf(toolUse);
    reply.text(text);
    if (toolUse) reply.toolCallPart(key, { id, name, inputFragment });
    else if (key !== undefined && !start && !delta) reply.endToolCall(key);
    const { inputTokens, cacheReadInputTokens, cacheWriteInputTokens, outputTokens } = fieldsOf(usage);
    reply.usage(countIn(inputTokens, cacheReadInputTokens, cacheWriteInputTokens), countIn(outputTokens));
    if (stopReason) reply.finish();
  },
};
