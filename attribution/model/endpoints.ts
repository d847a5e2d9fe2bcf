// What the path of a request says about its purpose.
import type { Category } from '../../core/vocabulary.ts';
import { anthropicMessages } from './apis/anthropic.ts';
import type { InferenceApi } from './apis/api.ts';
import { bedrockInvoke } from './apis/bedrock-invoke.ts';
import { chatCompletions } from './apis/chat-completions.ts';
import { converse } from './apis/converse.ts';
import { gemini } from './apis/gemini.ts';
import { interactions } from './apis/interactions.ts';
import { ollama } from './apis/ollama.ts';
import { responses } from './apis/responses.ts';

const INFERENCE_APIS = [
  chatCompletions,
  responses,
  anthropicMessages,
  gemini,
  interactions,
  ollama,
  converse,
  bedrockInvoke,
];

/** No inference path is longer, and the patterns need not be tried on what is. */
const MAX_PATH_LENGTH = 512;
/** What runtimes ask of a model's server besides inference, in order to use the model. */
const MODEL_SUPPORT =
  /\/(models(\/[^:]*)?|api\/(tags|show|ps|embed)|version|props|healthz?|ping|count[_-]tokens|tokenize|embeddings|completions|(responses|interactions)\/[\w-]+|model\/[^/]+\/invoke)\/?$|(:countTokens|embedContents?|count-tokens:rawPredict)$/i;
const TELEMETRY =
  /\/(event_logging|telemetry|analytics(-events)?|metrics|otlp|rgstr|v1\/(traces|logs))(\/|$)|:record\w*Metrics$/;

export interface InferenceEndpoint {
  api: InferenceApi;
  /** The model, where the path names it. */
  model: string | undefined;
}

/** A well-known inference path counts on any host. A GET may open the WebSocket of the Responses API. */
export function inferenceEndpoint(method: string, path: string, hostCategory: Category): InferenceEndpoint | undefined {
  const isModelHost = hostCategory === 'model';
  if (path.length > MAX_PATH_LENGTH || (!isModelHost && hostCategory !== 'other')) return undefined;
  if (method !== 'POST' && !(isModelHost && method === 'GET')) return undefined;
  for (const api of method === 'GET' ? [responses] : INFERENCE_APIS) {
    const match = api.path.exec(path);
    if (!match || !(isModelHost || path.includes(api.prefixElsewhere ?? ''))) continue;
    return { api, model: match.groups?.model?.replace(/%3a|%2f/gi, decodeURIComponent) };
  }
  return undefined;
}

/** A GET that may open the Responses WebSocket on a host that nobody named. Only its messages can show that it does. */
export function possibleWebSocketEndpoint(method: string | undefined, path: string): InferenceEndpoint | undefined {
  return method === 'GET' && path.endsWith('/v1/responses') ? { api: responses, model: undefined } : undefined;
}

export function isModelSupport(path: string): boolean {
  return MODEL_SUPPORT.test(path.slice(-MAX_PATH_LENGTH));
}

/** For a request to a model's host that is no inference. A user's own server may speak a format that is not known. */
export function categoryOfOtherPath(path: string, isKnownProvider: boolean): Category {
  if (TELEMETRY.test(path.slice(0, MAX_PATH_LENGTH))) return 'telemetry';
  return !isKnownProvider || isModelSupport(path) ? 'model' : 'other';
}
