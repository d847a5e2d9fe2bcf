// The only routes that change anything: they answer the questions of runs that were started with --ask.
import type { FastifyInstance, onRequestHookHandler } from 'fastify';
import { APPROVAL_ANSWERS } from '../../core/approval.ts';
import { UsageError } from '../../core/errors.ts';
import { printableJson } from '../../core/text/printable.ts';
import { answerPending, approvalSecretPath, listPending, readApprovalSecret } from '../../gate/approvals/client.ts';
import { type Questions, SECRET_HEADER } from '../api.ts';
import { isSameSecret } from './guards.ts';

export function addApprovalRoutes(app: FastifyInstance, dataDir: string): void {
  app.get('/api/approvals', async (_request, reply) => {
    // An account that cannot read the secret cannot reach the questions either.
    const pending = readApprovalSecret(dataDir) === undefined ? [] : await listPending(dataDir);
    const questions: Questions = { pending, secretFile: approvalSecretPath(dataDir) };
    return reply.type('application/json; charset=utf-8').send(printableJson(questions));
  });

  for (const answer of APPROVAL_ANSWERS) {
    const options = { onRequest: secretGuard(dataDir) };
    app.post<{ Params: { id: string } }>(`/api/approvals/:id/${answer}`, options, async (request, reply) => {
      try {
        return { message: await answerPending(dataDir, request.params.id, answer) };
      } catch (error) {
        if (error instanceof UsageError) return reply.code(409).send({ error: error.message });
        throw error;
      }
    });
  }
}

/**
 * The admin token is not enough to answer: scrapers hold it too, and a browser adds it to any site's requests. The
 * secret comes in a header of its own, which a browser never adds by itself and lets no other site send.
 */
function secretGuard(dataDir: string): onRequestHookHandler {
  return ({ headers }, reply, done) => {
    const secret = readApprovalSecret(dataDir);
    const isFromThisPage = (headers['sec-fetch-site'] ?? 'same-origin') === 'same-origin';
    if (secret !== undefined && isFromThisPage && isSameSecret(String(headers[SECRET_HEADER] ?? ''), secret))
      return done();
    reply.code(403).send({ error: 'Answering needs the approval secret of this store.' });
  };
}
