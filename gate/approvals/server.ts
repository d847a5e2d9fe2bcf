import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer, type IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { APPROVAL_ANSWERS, type ApprovalAnswer, type PendingApproval } from '../../core/approval.ts';
import type { Endpoint } from '../../core/endpoint.ts';
import { errorMessage } from '../../core/errors.ts';
import { readOrCreatePrivate } from '../../core/private-file.ts';
import { type AskingRun, askingRunsFolder } from './client.ts';

/** Any local account can connect, so none may hold many of outgate's descriptors, or hold one for long. */
const MAX_CONNECTIONS = 64;
const REQUEST_WITHIN_MS = 2000;

export interface AnswerHandler {
  list(): PendingApproval[];
  /** Returns a sentence that says what was done, or throws one that says why not. */
  answer(id: string, answer: ApprovalAnswer, connection?: Socket): Promise<string>;
}

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

/** Lets the store's owner list and answer one run's questions. See client.ts for the other side. */
export async function serveAnswers(
  dataDir: string,
  run: string,
  handler: AnswerHandler,
): Promise<{ endpoint: Endpoint; close(): void }> {
  const token = randomBytes(24).toString('base64url');

  async function reply({
    method,
    url = '',
    headers,
    socket,
  }: IncomingMessage): Promise<[status: number, body: unknown]> {
    if (!timingSafeEqual(digest(headers.authorization ?? ''), digest(`Bearer ${token}`))) {
      return [401, { message: "Answers need the run's token." }];
    }
    if (method === 'GET' && url === '/') return [200, handler.list()];
    const [, id = '', written] = url.split('/');
    const answer = APPROVAL_ANSWERS.find((one) => one === written);
    if (method !== 'POST' || !answer) return [404, { message: 'There is no such route.' }];
    try {
      return [200, { message: await handler.answer(id, answer, socket) }];
    } catch (error) {
      return [409, { message: errorMessage(error) }];
    }
  }

  const limits = { requestTimeout: REQUEST_WITHIN_MS, connectionsCheckingInterval: REQUEST_WITHIN_MS };
  const server = createServer(limits, async (request, response) => {
    const [status, body] = await reply(request);
    response.writeHead(status, { 'Content-Type': 'application/json', Connection: 'close' }).end(JSON.stringify(body));
  });
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.unref().listen(0, '127.0.0.1'), 'listening');
  const { address, port } = server.address() as Endpoint;
  const file = join(askingRunsFolder(dataDir), `${run}.json`);
  readOrCreatePrivate(file, () => JSON.stringify({ port, token } satisfies AskingRun));
  return {
    endpoint: { address, port },
    close() {
      rmSync(file, { force: true });
      server.close();
    },
  };
}
