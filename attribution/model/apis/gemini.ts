// Google's generateContent, also through Vertex AI, and as Code Assist wraps it in `request` and `response`.
import { countIn, fieldsOf, itemsOf, nameIn } from '../../json.ts';
import { type InferenceApi, type ReplySink, sinceLastReply } from './api.ts';

const CURRENT_CALL = 0;

export const gemini: InferenceApi = {
  path: /(?:\/models\/(?<model>[^/:]+))?:(?:streamG|g)enerateContent$/,

  readRequest(body) {
    const { contents, tools } = fieldsOf(body.request ?? body);
    if (!Array.isArray(contents)) return undefined;
    const results = sinceLastReply(itemsOf(contents), ({ role }) => role === 'model')
      .flatMap(({ parts }) => itemsOf(parts))
      .flatMap((part) => itemsOf([part.functionResponse ?? part.function_response ?? []].flat()))
      .map(({ id, name }) => ({ id: nameIn(id), name: nameIn(name) }));
    // Tools such as `googleSearch` run at the provider.
    const offersTools = itemsOf(tools).some(
      (tool) => itemsOf(tool.functionDeclarations ?? tool.function_declarations)[0],
    );
    return { model: nameIn(body.model), offersTools, results };
  },

  readReply(message, reply) {
    const { candidates, usageMetadata, promptFeedback, error } = fieldsOf(message.response ?? message);
    if (error) reply.fail();
    // The reply to a blocked prompt has feedback and no candidates.
    if (Array.isArray(candidates) || promptFeedback) reply.recognise();
    const [candidate = {}] = itemsOf(candidates);
    for (const { text, functionCall } of itemsOf(fieldsOf(candidate.content).parts)) {
      if (functionCall) readCall(fieldsOf(functionCall), reply);
      else reply.text(text);
    }
    const { promptTokenCount, candidatesTokenCount, thoughtsTokenCount } = fieldsOf(usageMetadata);
    reply.usage(countIn(promptTokenCount), countIn(candidatesTokenCount, thoughtsTokenCount));
    if (candidate.finishReason) reply.finish();
  },
};

/** Vertex AI may stream a call's arguments over several parts, one call after another. Only the first part names it. */
function readCall({ id, name, args, partialArgs, willContinue }: Record<string, unknown>, reply: ReplySink): void {
  if (name) reply.endToolCall(CURRENT_CALL);
  reply.toolCallPart(CURRENT_CALL, { id, name, input: args });
  for (const { jsonPath: path, stringValue, boolValue } of itemsOf(partialArgs)) {
    reply.toolCallPart(CURRENT_CALL, { valueFragment: { path, value: stringValue ?? boolValue } });
  }
  if (!willContinue) reply.endToolCall(CURRENT_CALL);
}
