// What the reader of one inference API does. Each turns the API's JSON into the same few facts.

/** The result of a tool call, which an API names by the call's id, by the tool's name, or by neither. */
export interface ToolResult {
  id?: string;
  name?: string;
}

export interface Prompt {
  model?: string;
  offersTools: boolean;
  /** The results that follow the model's last reply. Older ones are history. */
  results: ToolResult[];
  /** It only loads the model or warms up the connection, and asks for no reply. */
  isWarmUp?: boolean;
}

/** A whole tool call, or a fragment of one. */
export interface ToolCallPart {
  id?: unknown;
  name?: unknown;
  /** The whole input, as a value or as JSON text. */
  input?: unknown;
  /** More of the input's JSON text. */
  inputFragment?: unknown;
  /** More of one value of the input, which a JSONPath names. */
  valueFragment?: { path: unknown; value: unknown };
}

/** Takes what a reader finds in a reply. */
export interface ReplySink {
  /** The message is one of this API's, so the reply is being understood. */
  recognise(): void;
  text(fragment: unknown): void;
  /** Parts with the same key make up one call. */
  toolCallPart(key: unknown, part: ToolCallPart): void;
  /** The call with this key is whole, and the runtime may start it. */
  endToolCall(key: unknown): void;
  toolCall(whole: ToolCallPart): void;
  usage(inputTokens: number | undefined, outputTokens: number | undefined): void;
  fail(): void;
  /** The model has said all that it will. A count of tokens may still follow. */
  finish(): void;
}

export interface InferenceApi {
  /** Matches the path of a request. Its group `model`, if any, is the model's name. */
  path: RegExp;
  /** Where any site may have such a path: what the path must also hold on a host that is not known to serve a model. */
  prefixElsewhere?: string;
  /** Nothing where the body is not a request of this API. */
  readRequest(body: Record<string, unknown>): Prompt | undefined;
  /** Takes one event of a stream, or the whole of an unstreamed reply. */
  readReply(message: Record<string, unknown>, reply: ReplySink): void;
}

/** The messages that follow the last one of the model's. */
export function sinceLastReply<Message>(messages: Message[], isReply: (message: Message) => boolean): Message[] {
  return messages.slice(messages.findLastIndex(isReply) + 1);
}
