import { compile, complete, type Overrides } from './document/contents.ts';
import { readDocument } from './document/read-document.ts';
import { Sources } from './document/sources.ts';
import type { Policy } from './policy.ts';

/** A policy from YAML text, as if it were `./outgate.yaml`. Throws `InvalidFileError`. */
export function parsePolicy(text: string, overrides: Overrides = {}): Policy {
  const sources = new Sources();
  return compile(complete(readDocument(text, 'outgate.yaml', sources), overrides, sources));
}
