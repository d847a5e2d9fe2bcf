// Google's Interactions, in which a reply is a list of steps.
import { countIn, fieldsOf, itemsOf, nameIn } from '../../json.ts';
import { type InferenceApi, type ReplySink, sinceLastReply } from './api.ts';

export const interactions: InferenceApi = {
  path: /\/v1\w*\/(?:projects\/[^/]+\/locations\/[^/]+\/)?interactions$/,
  prefixElsewhere: '/v1beta',

  readRequest({ model, agent, input, tools }) {
    if (input === undefined) return undefined;
    const isReply = ({ type }: Record<string, unknown>) => type === 'model_output' || type === 'function_call';
    const results = sinceLastReply(itemsOf(input), isReply)
      .filter(({ type }) => type === 'function_result')
      .map(({ call_id, name }) => ({ id: nameIn(call_id), name: nameIn(name) }));
    // The other tools, such as `google_search`, run at the provider.
    const offersTools = itemsOf(tools).some(({ type }) => type === 'function' || type === 'computer_use');
    return { model: nameIn(model ?? agent), offersTools, results };
  },

  readReply(message, reply) {
    const { event_type: event, index } = message;
    if (event === 'step.start') {
      reply.recognise();
      const { type, id, name, arguments: input } = fieldsOf(message.step);
      if (type === 'function_call') reply.toolCallPart(index, { id, name, input });
    } else if (event === 'step.delta') {
      const { type, text, arguments: inputFragment } = fieldsOf(message.delta);
      reply.text(text);
      if (type === 'arguments_delta') reply.toolCallPart(index, { inputFragment });
    } else if (event === 'step.stop') reply.endToolCall(index);
    else if (event === 'error') reply.fail();
    else if (event === undefined || event === 'interaction.completed') {
      readEnded(fieldsOf(message.interaction ?? message), reply);
    }
  },
};

function readEnded({ status, steps, usage }: Record<string, unknown>, reply: ReplySink): void {
  // An interaction in the background comes back empty, and the runtime polls for its tool calls at another path.
  if (typeof status !== 'string' || status === 'queued' || status === 'in_progress') return;
  if (status === 'failed') reply.fail();
  if (Array.isArray(steps)) reply.recognise();
  for (const { type, id, name, arguments: input, content } of itemsOf(steps)) {
    if (type === 'function_call') reply.toolCall({ id, name, input });
    else if (type === 'model_output') for (const { text } of itemsOf(content)) reply.text(text);
  }
  const { total_input_tokens, total_output_tokens, total_thought_tokens } = fieldsOf(usage);
  reply.usage(countIn(total_input_tokens), countIn(total_output_tokens, total_thought_tokens));
  reply.finish();
}
