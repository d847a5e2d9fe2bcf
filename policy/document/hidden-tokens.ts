// Keeps the tokens that a policy file holds out of the store and out of error messages.
import { maskPathPattern } from '../../core/text/mask-path.ts';
import { applySplices } from '../../core/text/splice.ts';
import { InvalidFileError } from '../files/problem.ts';
import type { YamlFile } from '../files/yaml-file.ts';
import type { PolicyDocument } from './schema.ts';

export const HIDDEN = '(hidden)';
/** A rule's path may hold a bot's token or a webhook's, and so may one in a comment or a note. */
const PATH = /\/[^\s,\]}"']+/g;
const COMMENT = /(?<=^|\s)#.*/g;
/** What follows `token:` or `sha256:` on a line, unless it only says where the token is kept. */
const WRITTEN_TOKEN = /(?<=\b(?:token|sha256)\s*:[\s{"']{0,9})(?!(?:env|file|sha256)\b)[^\s,{}"']+/gi;

/** The policy's text is stored with each run, so tokens are hidden. So are digests, which give a short token away. */
export function withTokensHidden({ value, text, spanOf }: YamlFile<PolicyDocument>): string {
  const secrets = new Set<string>();
  const spans = new Map<number, number>();
  for (const [name, { token }] of Object.entries(value.clients ?? {})) {
    const secret = typeof token === 'string' ? token : token?.sha256;
    const span = spanOf(['clients', name, 'token']);
    if (secret) secrets.add(secret);
    if (secret && span) spans.set(...span);
  }
  // Line ends stay, so that the places which events name still hold.
  const splices = [...spans].map(([start, end]) => ({
    start,
    end,
    text: HIDDEN + text.slice(start, end).replace(/[^\n]/g, ''),
  }));
  const hidden = applySplices(text, splices).replace(PATH, (path) => maskPathPattern(path, HIDDEN));
  return hidden.replace(COMMENT, (comment) =>
    [...secrets].reduce((rest, secret) => rest.replaceAll(secret, HIDDEN), comment.replace(WRITTEN_TOKEN, HIDDEN)),
  );
}

/** A token that YAML took for a key or an alias would be quoted back in the advice. */
export function withoutQuotedTokens({ problems }: InvalidFileError, text: string): InvalidFileError {
  const lines = text.split('\n');
  const message = 'The token cannot be read. Put a space after the colon and quote it, or write token: { env: NAME }.';
  return new InvalidFileError(
    problems.map((problem) => {
      const written = lines[(problem.line ?? 0) - 1]?.match(WRITTEN_TOKEN) ?? [];
      return written.some((token) => problem.message.includes(`${token}"`)) ? { ...problem, message } : problem;
    }),
  );
}
