import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { type ApprovalAnswer, destinationOf } from '../../core/approval.ts';
import { errorMessage } from '../../core/errors.ts';
import { printable } from '../../core/text/printable.ts';
import { tryLibc } from '../../linux/libc.ts';
import type { Log } from '../../log/log.ts';
import type { Asking } from '../engine/asking.ts';
import type { Engine } from '../engine/engine.ts';
import { unlessDefault } from '../flags.ts';
import { questionNotice, questionText } from '../question-text.ts';

const WORDS: Record<string, ApprovalAnswer> = {
  ...{ y: 'approve', yes: 'approve', approve: 'approve' },
  ...{ a: 'always', always: 'always' },
  ...{ n: 'refuse', no: 'refuse', refuse: 'refuse' },
};
/** A question that has been shown for less than this cannot be what a person has read and answered. */
const READING_MS = 700;

/** With `--ask`, puts each question on the terminal, or else in the log. */
export function showQuestions({ asking, dataDir }: Engine, log: Log): void {
  if (asking && ownsTerminal()) {
    promptOnTerminal(asking, process.stdin, (text) => process.stderr.write(text));
    // Ctrl-Z and `bg` take the terminal away, and `fg` gives it back.
    process.on('SIGCONT', () => (ownsTerminal() ? process.stdin.resume() : process.stdin.pause()));
  } else asking?.approvals.on('asked', (question) => log.warn(questionNotice(question, unlessDefault(dataDir))));
}

/** The kernel stops a background job that reads its terminal, and the proxy with it. */
function ownsTerminal(): boolean {
  if (!process.stdin.isTTY || !process.stderr.isTTY) return false;
  return process.platform !== 'linux' || tryLibc('tcgetpgrp', 0) === tryLibc('getpgid', 0);
}

/**
 * Shows each question on the terminal, and takes answers from it. The agent decides when questions come and go, so an
 * answer with no id counts only where it cannot have been meant for another question.
 */
export function promptOnTerminal(asking: Asking, input: Readable, write: (text: string) => void): void {
  let changedAt = 0;
  /** A question went away unanswered since the person last typed, and they may still be reading that one. */
  let hasLostOne = false;

  asking.approvals.on('asked', (question) => {
    changedAt = performance.now();
    // A question mark after the command line would read as part of its URL.
    write(`Allow ${questionText(question)}\n  ${question.id}: y (for this run), a (always) or n, then Enter\n`);
  });
  asking.approvals.on('ended', (question, result) => {
    if (result.outcome === 'approved' || result.outcome === 'refused') return;
    hasLostOne = true;
    write(`  ${question.id} (${destinationOf(question)}) is closed: ${result.detail}\n`);
  });

  async function take(line: string): Promise<string> {
    const [word = '', id] = line.trim().toLowerCase().split(/\s+/);
    const answer = Object.hasOwn(WORDS, word) ? WORDS[word] : undefined;
    const [first, second] = asking.list();
    const isPlain = !second && !hasLostOne && performance.now() - changedAt >= READING_MS;
    hasLostOne = false;
    if (!first) return 'Nothing is waiting.';
    if (answer && (id || isPlain)) return printable(await asking.answer(id ?? first.id, answer));
    const open = asking.list().map((question) => `\n  ${question.id}: ${questionText(question)}`);
    return `Type y, a or n, and the question's id, such as: y ${first.id}${open.join('')}`;
  }

  input.on('error', () => {});
  createInterface({ input, terminal: false }).on('line', async (line) => {
    write(`${await take(line).catch((error) => printable(errorMessage(error)))}\n`);
  });
}
