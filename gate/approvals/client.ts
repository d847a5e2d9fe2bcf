// Reaches the questions of every live run of a store. Each such run leaves its address and a token of its own in the
// store's keys folder, which only its owner can read and no sandbox can see.
import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import type { ApprovalAnswer, PendingApproval } from '../../core/approval.ts';
import { errorCode, errorMessage, UsageError } from '../../core/errors.ts';
import { readOrCreatePrivate } from '../../core/private-file.ts';
import { printable } from '../../core/text/printable.ts';
import { keysFolder } from '../../store/run-files.ts';

/** A run that has been suspended must not hide the questions of the others. */
const REPLY_WITHIN_MS = 5000;

/** The token is good for one run alone, so it is worth nothing to whoever takes the port of a run that was killed. */
export interface AskingRun {
  port: number;
  token: string;
}

export const askingRunsFolder = (dataDir: string): string => join(keysFolder(dataDir), 'asking');
export const approvalSecretPath = (dataDir: string): string => join(keysFolder(dataDir), 'approval-secret');

/** Makes the secret that the dashboard needs for answers, unless the store has one. */
export function createApprovalSecret(dataDir: string): string {
  return readOrCreatePrivate(approvalSecretPath(dataDir), () => randomBytes(24).toString('base64url')).trim();
}

/** Returns nothing where no run of this store has ever asked, or where this account may not answer. */
export function readApprovalSecret(dataDir: string): string | undefined {
  try {
    return readFileSync(approvalSecretPath(dataDir), 'utf8').trim() || undefined;
  } catch {
    return undefined;
  }
}

/** Oldest first. */
export async function listPending(dataDir: string): Promise<PendingApproval[]> {
  const questions = (await questionsByRun(dataDir)).flatMap(({ questions }) => questions);
  return questions.sort((a, b) => a.askedAt.localeCompare(b.askedAt));
}

/** Returns a sentence that says what was done. */
export async function answerPending(dataDir: string, id: string, answer: ApprovalAnswer): Promise<string> {
  const asking = (await questionsByRun(dataDir)).filter(({ questions }) => questions.some((one) => one.id === id));
  const [found, rival] = asking;
  if (!found) {
    throw new UsageError(
      `No question "${printable(id)}" is waiting in ${dataDir}. It may have expired: \`outgate pending\` lists the open ones.`,
    );
  }
  if (rival) throw new UsageError(`Two runs have a question "${id}", so neither was answered.`);
  const reply = await call(found.run, 'POST', `/${id}/${answer}`).catch((error) => {
    throw new UsageError(`The run that asked did not reply: ${errorMessage(error)}`);
  });
  const { message } = reply.body as { message: string };
  if (reply.status !== 200) throw new UsageError(message);
  return message;
}

function questionsByRun(dataDir: string): Promise<{ run: AskingRun; questions: PendingApproval[] }[]> {
  return Promise.all(
    askingRuns(dataDir).map(async (run) => {
      const reply = await call(run, 'GET', '/').catch(() => undefined);
      return { run, questions: reply?.status === 200 && Array.isArray(reply.body) ? reply.body : [] };
    }),
  );
}

function askingRuns(dataDir: string): AskingRun[] {
  const folder = askingRunsFolder(dataDir);
  const unlessGone = <Value>(read: () => Value[]): Value[] => {
    try {
      return read();
    } catch (error) {
      if (errorCode(error) === 'ENOENT') return [];
      throw new UsageError(
        `Only the account that runs outgate can see and answer its questions: ${errorMessage(error)}`,
      );
    }
  };
  return unlessGone(() => readdirSync(folder))
    .filter((name) => name.endsWith('.json'))
    .flatMap((name) => unlessGone(() => [JSON.parse(readFileSync(join(folder, name), 'utf8'))]));
}

function call({ port, token }: AskingRun, method: string, path: string): Promise<{ status?: number; body: unknown }> {
  const headers = { authorization: `Bearer ${token}` };
  const signal = AbortSignal.timeout(REPLY_WITHIN_MS);
  return new Promise((resolve, reject) => {
    request({ host: '127.0.0.1', port, method, path, headers, signal, agent: false }, (response) => {
      json(response).then((body) => resolve({ status: response.statusCode, body }), reject);
    })
      .on('error', reject)
      .end();
  });
}
