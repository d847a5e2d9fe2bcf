import { signal } from '@preact/signals';
import { LRUCache } from 'lru-cache';
import { useLayoutEffect, useState } from 'preact/hooks';
import { printable } from '../../../core/text/printable.ts';
import type { RunInfo } from '../../../report/model/verdict.ts';
import { queryString, route } from './route.ts';

const POLL_MS = 1000;
/** A slow query is followed by a pause this many times as long, so that an open tab never keeps a core busy. */
const PAUSE_FACTOR = 4;
const MULTILINE_KEYS = ['yaml', 'policyError'];

export const connected = signal(true);

/** Back draws the last response at once while a fresh one loads, so that the scroll position can be restored. */
const recent = new LRUCache<string, Resource<unknown>>({ max: 30 });

export interface Resource<Data> {
  data?: Data;
  error?: string;
  /** The HTTP status that came with `error`. */
  status?: number;
  /** While a new path loads, the response for the last one stays, so that the page does not jump. */
  isStale?: boolean;
}

type QueryValues = Parameters<typeof queryString>[0];

export function runPath(run: string, part: string, query: QueryValues = {}): string {
  return `api/runs/${encodeURIComponent(run)}/${part}${queryString(query)}`;
}

/** Loads one part of a run, within the period that the URL names, and follows it while the run is live. */
export function usePeriod<Data>(run: RunInfo, part: string, query: QueryValues = {}): Resource<Data> {
  const { from, to } = route.value;
  return useResource(runPath(run.id, part, { from, to, ...query }), run.state === 'live');
}

/** Loads `path`, and polls it while `live`. A server that cannot be reached is tried until it is back. */
export function useResource<Data>(path: string | undefined, live = false): Resource<Data> {
  const [loaded, setLoaded] = useState<Resource<Data> & { path?: string }>({});
  // A layout effect sends the request at once. An ordinary effect would wait for the next paint.
  useLayoutEffect(() => {
    if (path === undefined) return undefined;
    const stop = new AbortController();
    void poll<Data>(path, live, stop.signal, (resource) => {
      recent.set(path, resource);
      setLoaded({ ...resource, path });
    });
    return () => stop.abort();
  }, [path, live]);
  if (path === undefined) return {};
  if (loaded.path === path) return loaded;
  return { ...((recent.get(path) as Resource<Data> | undefined) ?? loaded), isStale: true };
}

/** Makes one request, on a user's action. */
export async function fetchResource<Data>(path: string, init: RequestInit = {}): Promise<Resource<Data>> {
  const response = await request(path, init);
  return response ? parse(response) : { error: 'outgate is not answering.' };
}

async function poll<Data>(path: string, live: boolean, stop: AbortSignal, show: (next: Resource<Data>) => void) {
  let shownText: string | undefined;
  while (!stop.aborted) {
    const startedAt = performance.now();
    const response = await request(path, { signal: stop });
    if (stop.aborted) return;
    connected.value = response !== undefined;
    if (response && response.text !== shownText) {
      shownText = response.text;
      show(parse(response));
    }
    if (response && response.status < 500 && !live) return;
    await pause(response ? Math.max(POLL_MS, (performance.now() - startedAt) * PAUSE_FACTOR) : POLL_MS);
  }
}

interface JsonResponse {
  status: number;
  text: string;
}

/** Returns nothing where outgate did not answer. A response that is not JSON comes from a reverse proxy. */
async function request(path: string, init: RequestInit): Promise<JsonResponse | undefined> {
  try {
    // The document's own URL may hold the token, and fetch refuses URLs with credentials.
    const response = await fetch(new URL(path, location.origin + location.pathname), init);
    if (!response.headers.get('content-type')?.includes('json')) return undefined;
    return { status: response.status, text: await response.text() };
  } catch {
    return undefined;
  }
}

function parse<Data>({ status, text }: JsonResponse): Resource<Data> {
  const body = JSON.parse(text, spellOutInvisible);
  return status === 200 ? { data: body } : { error: body.error, status };
}

/** The pause ends on an animation frame. A hidden tab gets none, so it stops polling. */
function pause(ms: number): Promise<unknown> {
  return new Promise((resolve) => setTimeout(() => requestAnimationFrame(resolve), ms));
}

/** A direction override could make one command line read as another. Escaping it here covers every view. */
function spellOutInvisible(key: string, value: unknown): unknown {
  if (typeof value !== 'string') return value;
  return MULTILINE_KEYS.includes(key) ? value.split('\n').map(printable).join('\n') : printable(value);
}
