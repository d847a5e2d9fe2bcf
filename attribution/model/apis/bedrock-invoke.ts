// Amazon Bedrock's `invoke`, whose bodies are in the model's own format: Anthropic's, OpenAI's or, for Nova, Converse's.
import { fieldsOf } from '../../json.ts';
import { anthropicMessages } from './anthropic.ts';
import type { InferenceApi } from './api.ts';
import { chatCompletions } from './chat-completions.ts';
import { converse } from './converse.ts';

export const bedrockInvoke: InferenceApi = {
  path: /\/model\/(?![^/]*(?:embed|rerank))(?<model>[^/]+)\/invoke(?:-with-response-stream)?$/,

  readRequest(body) {
    // The path may name the model by an opaque ARN, so each reader looks for its own fields.
    const prompts = [anthropicMessages, chatCompletions, converse].flatMap((api) => api.readRequest(body) ?? []);
    if (prompts.length === 0) return undefined;
    return {
      offersTools: prompts.some(({ offersTools }) => offersTools),
      results: prompts.flatMap(({ results }) => results),
    };
  },

  readReply(message, reply) {
    if (message.choices) chatCompletions.readReply(message, reply);
    else if (message.type) anthropicMessages.readReply(message, reply);
    else converse.readReply(converseEventIn(message), reply);
  },
};

/** Nova wraps each event of a stream in a field that names its type. */
function converseEventIn(message: Record<string, unknown>): Record<string, unknown> {
  const { messageStart, contentBlockStart, contentBlockDelta, contentBlockStop, messageStop, metadata } = message;
  return fieldsOf(
    messageStart ?? contentBlockStart ?? contentBlockDelta ?? contentBlockStop ?? messageStop ?? metadata ?? message,
  );
}
