// Remote MCP servers. The runtime's own process sends them its housekeeping and its tools' calls at one and the same
// path, so only the tools that a server has listed show which call a request is for.
import { LRUCache } from 'lru-cache';
import type { ToolCall } from '../../core/event.ts';
import { fieldsOf, itemsOf, nameIn } from '../json.ts';
import { hashOf } from './words.ts';

const REMEMBERED_SERVERS = 32;
const MAX_TOOLS = 512;
const MCP_PATH = /\/mcp(\/|$)/;
const MCP_HOST = /(^|[.-])mcp[.-]/;
/** Runtimes put the server's name before a tool's, and set it off with one of these. */
const SEPARATOR = /[-_.:/]/g;

/** What names a call's tool. */
interface NamedCall {
  tool: ToolCall | undefined;
  target?: string;
}

/** The protocol fixes no path, but its documentation and its SDKs all use `/mcp`. */
export function looksLikeMcp(host: string, path: string): boolean {
  return MCP_PATH.test(path) || MCP_HOST.test(host);
}

export class RemoteMcpServers {
  /** By host, the hashes of its tools' names. */
  #tools: LRUCache<string, Set<number>> | undefined;

  /** Takes any message from a server, and keeps the names in a reply to `tools/list`. */
  noteMessage(host: string, message: unknown): void {
    const { jsonrpc, result } = fieldsOf(message);
    const { tools: listed } = fieldsOf(result);
    if (jsonrpc === undefined || !Array.isArray(listed)) return;
    this.#tools ??= new LRUCache({ max: REMEMBERED_SERVERS });
    const tools = this.#tools.get(host) ?? new Set();
    for (const { name } of itemsOf(listed)) if (tools.size < MAX_TOOLS) tools.add(hashOfName(nameIn(name) ?? ''));
    this.#tools.set(host, tools);
  }

  has(host: string): boolean {
    return this.#tools?.has(host) ?? false;
  }

  /** Whether the server at this host, or else any, has listed the call's tool. */
  lists(call: NamedCall, host?: string): boolean {
    const servers = host === undefined ? [...(this.#tools?.values() ?? [])] : [this.#tools?.get(host)];
    return namesOf(call).some((name) => servers.some((tools) => tools?.has(name)));
  }
}

export function isCallOf(call: NamedCall, tool: string): boolean {
  return namesOf(call).includes(hashOfName(tool));
}

/** The name of the call's tool, and each of its endings that may be the name without the server's. */
function namesOf({ tool, target }: NamedCall): number[] {
  const parts = (target ?? tool?.name ?? '').split(SEPARATOR);
  return parts.flatMap((part, index) => (part ? hashOfName(parts.slice(index).join('_')) : []));
}

/** Runtimes replace the punctuation that their model's API forbids. */
function hashOfName(name: string): number {
  return hashOf(name.toLowerCase().replace(SEPARATOR, '_'));
}
