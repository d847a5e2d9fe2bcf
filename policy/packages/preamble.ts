// Under `run`, outgate answers for a refused registry, so that the record names the package that was wanted. Most
// clients name it in their first request. cargo and RubyGems first read a file that names none, and stop if it is refused.
import type { HttpRequest } from '../requests/request-filter.ts';

export interface Preamble {
  readonly contentType: string;
  readonly body: string;
}

const PREAMBLES = new Map<string, Preamble>([
  // No download is ever tried, since the request for the crate's index file is refused.
  ['config.json', { contentType: 'application/json', body: '{"dl":"https://static.crates.io/crates"}\n' }],
  // An empty compact index, which tells `gem` that it can ask for /info/NAME.
  ['versions', { contentType: 'text/plain', body: 'created_at: 1970-01-01T00:00:00Z\n---\n' }],
]);

/** The answer, if any, that makes the client of a refused registry go on to ask for its package. */
export function registryPreamble({ method, target }: HttpRequest): Preamble | undefined {
  return method === 'GET' || method === 'HEAD' ? PREAMBLES.get(target.slice(1)) : undefined;
}
