import { useEffect, useState } from 'preact/hooks';
import { printable } from '../../../core/text/printable.ts';
import { queryString } from './route.ts';
import { Cell } from './signal.ts';

const REFRESH_MS = 1000;
/** A slow query is followed by a rest this many times as long, so that an open tab never keeps a core busy. */
const REST_FACTOR = 4;
const MULTILINE_KEYS = ['yaml', 'output'];

export const connected = new Cell(true);

export interface Resource<Data> {
  data?: Data;
  error?: string;
  /** While a new path loads, the answer for the last one stays, so that the page does not jump. */
  isStale?: boolean;
}

export function runPath(run: string, part: string, query: Parameters<typeof queryString>[0] = {}): string {
  return `api/runs/${encodeURIComponent(run)}/${part}${queryString(query)}`;
}

/** Loads `path`, and goes on doing so while `live`. A server that cannot be reached is tried until it is back. */
export function useResource<Data>(path: string | undefined, live = false): Resource<Data> {
  const [resource, setResource] = useState<Resource<Data> & { path?: string }>({});
  useEffect(() => {
    if (path === undefined) return undefined;
    const stop = new AbortController();
    void follow<Data>(path, live, stop.signal, (next) => setResource({ ...next, path }));
    return () => stop.abort();
  }, [path, live]);
  return path === undefined ? {} : { ...resource, isStale: resource.path !== path };
}

async function follow<Data>(path: string, live: boolean, signal: AbortSignal, show: (next: Resource<Data>) => void) {
  let shownText: string | undefined;
  while (!signal.aborted) {
    const startedAt = performance.now();
    const answer = await ask(path, signal);
    if (signal.aborted) return;
    connected.value = answer !== undefined;
    if (answer && answer.text !== shownText) {
      shownText = answer.text;
      const body = JSON.parse(answer.text, spellOutInvisible);
      show(answer.status === 200 ? { data: body } : { error: body.error });
    }
    if (answer && answer.status < 500 && !live) return;
    await rest(answer ? Math.max(REFRESH_MS, (performance.now() - startedAt) * REST_FACTOR) : REFRESH_MS);
  }
}

/** Nothing where outgate did not answer. What is not JSON comes from a reverse proxy in front of it. */
async function ask(path: string, signal: AbortSignal): Promise<{ status: number; text: string } | undefined> {
  try {
    // Not relative to the document, whose address may hold the token: fetch refuses such addresses.
    const response = await fetch(new URL(path, location.origin + location.pathname), { signal });
    if (!response.headers.get('content-type')?.includes('json')) return undefined;
    return { status: response.status, text: await response.text() };
  } catch {
    return undefined;
  }
}

/** Ends on an animation frame, of which a hidden tab gets none. */
function rest(ms: number): Promise<unknown> {
  return new Promise((resolve) => setTimeout(() => requestAnimationFrame(resolve), ms));
}

/** A direction override in a command line could make it read as another. Done here, no view can forget it. */
function spellOutInvisible(key: string, value: unknown): unknown {
  if (typeof value !== 'string') return value;
  return MULTILINE_KEYS.includes(key) ? value.split('\n').map(printable).join('\n') : printable(value);
}
