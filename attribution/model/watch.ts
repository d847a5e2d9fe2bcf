// Chooses what watches an attempt of the runtime's, by what its host and path say.
import { isIP } from 'node:net';
import { builtInCatalog } from '../../policy/catalog.ts';
import type { Attribution, Clues } from '../attributor.ts';
import { listsHost, type Profile } from '../profiles/profile.ts';
import type { ToolCalls } from '../tools/calls.ts';
import { McpObserver } from '../tools/mcp-observer.ts';
import { looksLikeMcp } from '../tools/remote-mcp.ts';
import type { Conversation } from './conversation.ts';
import {
  categoryOfOtherPath,
  type InferenceEndpoint,
  inferenceEndpoint,
  isModelSupport,
  possibleWebSocketEndpoint,
} from './endpoints.ts';
import { InferenceObserver } from './inference-observer.ts';
import { ModelTunnelWatcher } from './tunnel-watcher.ts';
import { OwnModelObserver, PossiblePromptObserver } from './unknown-format.ts';
import { WebSocketObserver } from './websocket-observer.ts';

export interface Purpose {
  category: Clues['category'];
  endpoint?: InferenceEndpoint;
}

export function purposeOf({ method, path, host, category }: Clues): Purpose {
  if (method === undefined || path === undefined) return { category };
  const endpoint = inferenceEndpoint(method, path, category);
  if (endpoint) return { category: 'model', endpoint };
  return { category: category === 'model' ? categoryOfOtherPath(path, isKnownProvider(host)) : category };
}

/** `isStartup`: the attempt counts as start-up only because no model is known to have answered. */
export function watch(
  clues: Clues,
  { category, endpoint: knownEndpoint }: Purpose,
  conversation: Conversation,
  { profile, isStartup }: { profile: Profile | undefined; isStartup: boolean },
): Pick<Attribution, 'watcher' | 'observer'> | undefined {
  const { channel, method, path = '', host } = clues;
  const endpoint = knownEndpoint ?? (category === 'other' ? possibleWebSocketEndpoint(method, path) : undefined);
  if (endpoint) {
    const target = { ...endpoint, conversation, host, isModelHost: clues.category === 'model' };
    return { observer: method === 'GET' ? new WebSocketObserver(target) : new InferenceObserver(target) };
  }
  // A model of the user's own may have any host name, so there only the path counts.
  if (method === 'POST' && looksLikeMcp(category === 'model' ? '' : host, path)) {
    return { observer: new McpObserver(conversation.calls, host) };
  }
  if (channel === 'dns' || channel === 'packet' || !conversation.needsUnreadAnswers) return undefined;
  if (category === 'other' && isStartup) {
    if (method === undefined) return { watcher: new ModelTunnelWatcher(conversation, 'unnamed') };
    // A GET to a provider may open the WebSocket of an API that has no reader.
    const mayBePrompt = method === 'POST' || (method === 'GET' && clues.category === 'model');
    return mayBePrompt ? { observer: new PossiblePromptObserver(conversation) } : undefined;
  }
  if (category !== 'model') return undefined;
  if (method === undefined) {
    const isShared = profile?.unasked.some((entry) => listsHost(entry, host));
    return { watcher: new ModelTunnelWatcher(conversation, isShared ? 'shared' : 'model') };
  }
  const isLegacyInference = method === 'POST' && path.endsWith('/completions');
  const mayBePrompt = isLegacyInference || ((method === 'POST' || method === 'GET') && !isModelSupport(path));
  return mayBePrompt ? { observer: new OwnModelObserver(conversation, method) } : undefined;
}

/** For an attempt of the agent's, which says nothing of the model but may carry a call to a remote MCP server. */
export function watchToolsRequest(
  { method, host }: Clues,
  calls: ToolCalls,
): Pick<Attribution, 'observer'> | undefined {
  return method === 'POST' && calls.remoteServers.has(host) ? { observer: new McpObserver(calls, host) } : undefined;
}

/** A public provider, whose inference paths are all known. A server on this machine may speak any format. */
function isKnownProvider(host: string): boolean {
  if (isIP(host) || host === 'localhost') return false;
  return builtInCatalog().find({ kind: 'name', text: host })?.category === 'model';
}
