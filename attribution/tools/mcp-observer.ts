// Reads one exchange with a remote MCP server: the tools that it lists, and which call it carries.
import type { ObservedHeaders } from '../attributor.ts';
import { fieldsOf, nameIn, parseJson } from '../json.ts';
import { BodyBuffer, decode, isEncoded } from '../model/body.ts';
import { type EventFraming, framingFor } from '../model/framing.ts';
import { headerOf, SilentObserver } from '../model/observer.ts';
import type { Call, ToolCalls } from './calls.ts';
import { isCallOf } from './remote-mcp.ts';

export class McpObserver extends SilentObserver {
  readonly #calls: ToolCalls;
  readonly #host: string;
  /** The request's body until it has ended, and then a compressed list of tools. */
  readonly #held = new BodyBuffer();
  #reading: 'request' | 'list' | undefined = 'request';
  #coding = '';
  #framing: EventFraming | undefined;
  #call: Call | undefined;

  constructor(calls: ToolCalls, host: string) {
    super();
    this.#calls = calls;
    this.#host = host;
  }

  override requestBody(chunk: Buffer): void {
    if (this.#reading === 'request') this.#attempt(() => this.#held.push(chunk));
  }

  override requestEnd(): void {
    if (this.#reading !== 'request') return;
    const { method, params } = fieldsOf(parseJson(this.#held.bytes.toString()));
    this.#held.release();
    this.#reading = method === 'tools/list' ? 'list' : undefined;
    const tool = method === 'tools/call' ? nameIn(fieldsOf(params).name) : undefined;
    this.#call = tool ? this.#calls.open.find((call) => !call.atServer && isCallOf(call, tool)) : undefined;
    if (this.#call) this.#call.atServer = 'sent';
  }

  override response(status: number, headers: ObservedHeaders): void {
    this.requestEnd();
    this.#coding = headerOf(headers, 'content-encoding');
    if (status === 200) return;
    // The runtime may log in or start a new session, and then send the call again.
    if (this.#call) this.#call.atServer = undefined;
    this.#call = undefined;
  }

  override responseBody(chunk: Buffer): void {
    if (this.#reading !== 'list') return;
    this.#attempt(() => (isEncoded(this.#coding) ? this.#held.push(chunk) : this.#read(chunk)));
  }

  override end(): void {
    if (this.#call) this.#call.atServer = 'answered';
    if (this.#reading === 'list') this.#attempt(() => this.#read(decode(this.#held.bytes, this.#coding)));
    this.#stopReading();
  }

  #read(chunk: Buffer): void {
    this.#framing ??= framingFor('', chunk, (message) => this.#calls.remoteServers.noteMessage(this.#host, message));
    this.#framing?.push(chunk);
  }

  #attempt(work: () => void): void {
    try {
      work();
    } catch {
      this.#stopReading();
    }
  }

  #stopReading(): void {
    this.#reading = undefined;
    this.#held.release();
    this.#framing?.release();
  }
}
