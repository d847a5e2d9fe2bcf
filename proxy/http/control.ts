import type { IncomingMessage, ServerResponse } from 'node:http';
import { CONTROL_HOST } from '../../core/control-host.ts';
import type { Caller } from '../../gate/attempt.ts';
import { discardBody } from './unread-body.ts';

// A hook may carry a tool's whole output.
const MAX_BODY_BYTES = 8 * 1024 * 1024;

export interface ControlRequest {
  method: string;
  url: URL;
  body: Buffer;
  caller: Caller;
}

export type ControlHandler = (request: ControlRequest) => Promise<{ status: number; json?: unknown }>;

export async function serveControl(
  handle: ControlHandler,
  request: IncomingMessage,
  response: ServerResponse,
  path: string,
  caller: Caller,
): Promise<void> {
  const body = await readBody(request);
  if (!body) {
    discardBody(request);
    response.writeHead(413, { Connection: 'close' }).end();
    return;
  }
  const url = new URL(`http://${CONTROL_HOST}${path}`);
  const { status, json } = await handle({ method: request.method ?? 'GET', url, body, caller });
  const text = json === undefined ? '' : JSON.stringify(json);
  response
    .writeHead(status, { 'Content-Type': 'application/json', 'Content-Length': Buffer.byteLength(text) })
    .end(text);
}

function readBody(request: IncomingMessage): Promise<Buffer | undefined> {
  return new Promise((resolve) => {
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size > MAX_BODY_BYTES) resolve(undefined);
      else chunks.push(chunk);
    });
    request.on('end', () => resolve(Buffer.concat(chunks))).on('close', () => resolve(undefined));
  });
}
