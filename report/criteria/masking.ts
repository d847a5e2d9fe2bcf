// Criteria are stored and go to a client in an export, so the secrets in their commands and comments are masked.
import { createHash } from 'node:crypto';
import { CST, Lexer } from 'yaml';
import { maskCommand } from '../../attribution/process/mask.ts';
import { applySplices } from '../../core/text/splice.ts';

const DIGEST_DIGITS = 12;
/** A masked command ends in the digest of the original, which tells it from others that differ only under the mask. */
const DIGEST_COMMENT = / # sha256:([0-9a-f]{12})$/;

/** A command, and where the criteria file writes it. */
export interface WrittenCommand {
  command: string;
  span: [start: number, end: number];
}

export function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, DIGEST_DIGITS);
}

export const isStoredForm = (command: string): boolean => DIGEST_COMMENT.test(command);

/** The same for a command and for its stored form. */
export function identityOf(command: string): string {
  return DIGEST_COMMENT.exec(command)?.[1] ?? digestOf(command);
}

export function shownCommand(command: string): string {
  // Without the space, `TOKEN=a ./check` would be taken for one assignment, and its program masked too.
  return maskCommand([` ${command.replace(DIGEST_COMMENT, '')}`]).trimStart();
}

export function storedCommand(command: string): string {
  const shown = shownCommand(command);
  return shown === command ? command : `${shown} # sha256:${identityOf(command)}`;
}

function withCommentsMasked(yaml: string): string {
  const tokens = [...new Lexer().lex(yaml)];
  const markers: string[] = [CST.DOCUMENT, CST.FLOW_END, CST.SCALAR];
  return tokens
    .map((token, index) => (token.startsWith('#') && tokens[index - 1] !== CST.SCALAR ? maskCommand([token]) : token))
    .filter((token) => !markers.includes(token))
    .join('');
}

/** The result is graded as the original is. A file with nothing to mask comes back as it was. */
export function maskCriteria(text: string, commands: WrittenCommand[]): string {
  // An alias names the same place as its anchor.
  const places = new Map(commands.map((written) => [written.span[0], written]));
  const splices = [...places.values()].flatMap(({ command, span }) => {
    const stored = storedCommand(command);
    const end = span[0] + text.slice(...span).trimEnd().length;
    return stored === command ? [] : { start: span[0], end, text: JSON.stringify(stored) };
  });
  return withCommentsMasked(applySplices(text, splices));
}
