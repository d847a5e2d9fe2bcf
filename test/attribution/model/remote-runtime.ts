// Drives an attributor as the proxy would, for a runtime whose processes cannot be seen or are made up. No socket is opened.
import { createAttributor } from '../../../attribution/create-attributor.ts';
import { asServerSentEvents, chatChunks } from '../model-streams.ts';

export const EVENT_STREAM = { 'content-type': 'text/event-stream' };
export const TOOLS = [{ type: 'function', function: { name: 'terminal' } }];

export interface Exchange {
  path?: string;
  host?: string;
  category?: string;
  request?: object | Buffer;
  requestHeaders?: object;
  status?: number;
  headers?: object;
  body?: string | Buffer;
  /** The size of the pieces in which both bodies arrive. */
  step?: number;
}

export function inPieces(body: string | Buffer, step: number, take: (chunk: Buffer) => void): void {
  const bytes = Buffer.from(body);
  for (let offset = 0; offset < bytes.length; offset += step) {
    const chunk = Buffer.from(bytes.subarray(offset, offset + step));
    take(chunk);
    // The proxy reuses its buffers.
    chunk.fill(0);
  }
}

export class RemoteRuntime {
  readonly modelCalls = [];
  readonly toolCalls = [];
  readonly answers = [];
  readonly notices = [];
  readonly attributor;
  readonly #clues: object;
  readonly #messages: object[] = [];

  constructor({ declared = undefined, process = undefined, ...options } = {}) {
    this.#clues = { source: '203.0.113.2', declared, process, channel: 'connect', category: 'other' };
    this.attributor = createAttributor({
      lookUpProcesses: false,
      namedModels: () => 'remote',
      onModelCall: (call) => this.modelCalls.push(call),
      onToolCall: (call) => this.toolCalls.push(call),
      onFirstAnswer: (time) => this.answers.push(time),
      onNotice: ({ kind }) => this.notices.push(kind),
      ...options,
    });
  }

  attribute(host: string, clues = {}) {
    return this.attributor.attribute({ ...this.#clues, host, ...clues });
  }

  /** As "origin evidence". */
  label(host: string, clues = {}): string {
    const { origin, evidence } = this.attribute(host, clues);
    return `${origin} ${evidence}`;
  }

  /** Plays an exchange up to its last byte, and yields its observer. */
  begin(exchange: Exchange) {
    const { path = '/v1/chat/completions', host = 'model.test', category = 'model', request = {} } = exchange;
    const { requestHeaders = {}, status = 200, headers = EVENT_STREAM, body = '', step = 65_536 } = exchange;
    const { observer } = this.attribute(host, { channel: 'https', category, method: 'POST', path });
    observer?.request(requestHeaders);
    inPieces(Buffer.isBuffer(request) ? request : JSON.stringify(request), step, (chunk) =>
      observer?.requestBody(chunk),
    );
    observer?.requestEnd();
    observer?.response(status, headers);
    inPieces(body, step, (chunk) => observer?.responseBody(chunk));
    return observer;
  }

  exchange(exchange: Exchange): void {
    this.begin(exchange)?.end(true);
  }

  /** Sends the results of the open calls, or else a prompt. The model replies with these calls. */
  ask(...calls: [name: string, input: object][]): void {
    const open = this.#messages.at(-1)?.tool_calls ?? [];
    const results = open.map(({ id }) => ({ role: 'tool', tool_call_id: id }));
    this.#messages.push(...(results.length > 0 ? results : [{ role: 'user', content: 'Go.' }]));
    const named = calls.map(([name, input], index) => ({ id: `call_${this.#messages.length}_${index}`, name, input }));
    const chunks = [...named.flatMap((call) => chatChunks(call).slice(0, -2)), ...chatChunks().slice(-2)];
    this.exchange({ request: { messages: this.#messages, tools: TOOLS }, body: asServerSentEvents(chunks) });
    this.#messages.push({ role: 'assistant', tool_calls: named });
  }
}
