// OpenAI's Responses, over HTTP and as the `response.create` messages of a WebSocket.
import { countIn, fieldsOf, itemsOf, nameIn } from '../../json.ts';
import { type InferenceApi, type ReplySink, sinceLastReply } from './api.ts';

/** The calls that the runtime carries out. The others, such as `web_search_call`, run at the provider. */
const LOCAL_CALL = /^(function|custom_tool|shell|local_shell|apply_patch|computer)_call$/;
const LAST_EVENT = /^(response\.(completed|incomplete|failed|done)|error)$/;

const typeOf = ({ type }: Record<string, unknown>): string => (typeof type === 'string' ? type : '');

export const responses: InferenceApi = {
  path: /\/responses\/?$/,
  prefixElsewhere: '/v1/',

  readRequest({ model, input, tools, generate }) {
    if (input === undefined) return undefined;
    const results = sinceLastReply(
      itemsOf(input),
      (item) => item.role === 'assistant' || typeOf(item).endsWith('_call'),
    )
      .filter((item) => typeOf(item).endsWith('_output'))
      .map(({ call_id, id }) => ({ id: nameIn(call_id ?? id) }));
    const offersTools = itemsOf(tools).length > 0 || itemsOf(input).some((item) => typeOf(item) === 'additional_tools');
    return { model: nameIn(model), offersTools, results, isWarmUp: generate === false };
  },

  readReply(message, reply) {
    const type = typeOf(message);
    // A response in the background comes back empty, and the runtime polls for its tool calls at another path.
    const isPending = message.status === 'queued' || message.status === 'in_progress';
    const isUnstreamed = Array.isArray(message.output) && !isPending;
    if (type.startsWith('response.') || isUnstreamed) reply.recognise();
    if (type === 'response.output_item.done') readItem(fieldsOf(message.item), reply);
    if (type === 'error' || type === 'response.failed' || message.error) reply.fail();
    if (!isUnstreamed && !LAST_EVENT.test(type)) return;
    const { output, usage } = fieldsOf(message.response ?? message);
    for (const item of itemsOf(output)) readItem(item, reply);
    reply.usage(countIn(fieldsOf(usage).input_tokens), countIn(fieldsOf(usage).output_tokens));
    reply.finish();
  },
};

function readItem(item: Record<string, unknown>, reply: ReplySink): void {
  for (const { text } of itemsOf(item.content)) reply.text(text);
  const [, kind] = LOCAL_CALL.exec(typeOf(item)) ?? [];
  if (!kind) return;
  const name = [nameIn(item.namespace)?.replace(/_+$/, ''), nameIn(item.name) ?? kind].filter(Boolean).join('__');
  reply.toolCall({ id: item.call_id ?? item.id, name, input: item.arguments ?? item.input ?? item.action });
}
