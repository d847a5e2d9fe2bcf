// A policy's text is stored with each run and its errors are logged, so neither may hold a client's token.
import { InvalidFileError } from '../files/problem.ts';
import type { YamlFile } from '../files/yaml-file.ts';
import type { PolicyDocument } from './schema.ts';

const HIDDEN = '(hidden)';
const COMMENT = /(?<=^|\s)#.*/g;
/** What follows `token:` or `sha256:` on a line, unless it only says where the token is kept. */
const WRITTEN_TOKEN = /(?<=\b(?:token|sha256)\s*:[\s{"']{0,9})(?!(?:env|file|sha256)\b)[^\s,{}"']+/gi;

/** Digests go too: a short token can be guessed from its own. */
export function withTokensHidden({ value, text, spanOf }: YamlFile<PolicyDocument>): string {
  const secrets = new Set<string>();
  const spans = new Map<number, number>();
  for (const [name, { token }] of Object.entries(value.clients ?? {})) {
    const secret = typeof token === 'string' ? token : token?.sha256;
    const span = spanOf(['clients', name, 'token']);
    if (secret) secrets.add(secret);
    if (secret && span) spans.set(...span);
  }
  let hidden = text;
  for (const [start, end] of [...spans].sort(([a], [b]) => b - a)) {
    // Line ends stay, so that the places which events name still hold.
    hidden = hidden.slice(0, start) + HIDDEN + hidden.slice(start, end).replace(/[^\n]/g, '') + hidden.slice(end);
  }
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
