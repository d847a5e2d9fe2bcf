// What the rules that infer an origin are given, and the labels that they share.
import type { Category } from '../../core/vocabulary.ts';
import type { Attribution } from '../attributor.ts';
import type { Evidence } from '../evidence.ts';
import type { Placement } from '../process/runtime-trees.ts';
import type { SeenProcess } from '../process/table.ts';
import { listsHost, listsPath, type Profile, type Unasked } from '../profiles/profile.ts';
import { type Call, isOverdue, namesHost, runsProgram, type ToolCalls, toolAmong } from '../tools/calls.ts';

/** What is known of an attempt whether or not its process was found. */
export interface AttemptFacts {
  host: string;
  path: string | undefined;
  category: Category;
  /** The attempt is a request to an inference endpoint. */
  isInference: boolean;
  profile: Profile | undefined;
  calls: ToolCalls;
  /** The same client went to this host before as the runtime: with this very request, or in some other way. */
  usedBefore: 'request' | 'host' | undefined;
  /** A call is open, and this is a POST, or a lookup or a connection for a host to which the client has posted before. */
  posts: boolean;
}

export interface ProcessFacts extends AttemptFacts, Placement {
  process: SeenProcess;
  /** The profiles whose markers count: the runtime's, or all where it has none. */
  profiles: readonly Profile[];
  /** The runtime's model cannot have answered without outgate seeing it. */
  seesModelCalls: boolean;
}

export interface Inference extends Attribution {
  /** The open calls that it was tied to by their input. */
  tiedTo?: readonly Call[];
}

export const runtime = (evidence: Evidence): Inference => ({ origin: 'runtime', evidence });
export const unknown = (evidence: Evidence): Inference => ({ origin: 'unknown', evidence });
export const atStartup = (evidence: Evidence): Inference => ({ origin: 'runtime', evidence, startup: true });

export function agent(evidence: Evidence, calls: readonly Call[], host: string): Inference {
  return { origin: 'agent', evidence, tool: toolAmong(calls, host) };
}

/** For a host that these calls name. A fetch that is long overdue was probably refused or interrupted. */
export function namedBy(calls: readonly Call[], host: string, otherwise: Evidence): Inference {
  if (calls.every((call) => !runsProgram(call) && isOverdue(call))) return unknown(otherwise);
  const evidence = calls.some(({ modelCall }) => modelCall !== undefined) ? 'tool-input' : 'hook';
  return { origin: 'agent', evidence, tool: toolAmong(calls, host), tiedTo: calls };
}

/** The entry of the runtime's profile for this traffic, as the work of `children` or else of its own process. */
export function unaskedEntry(
  { profile, host, path }: AttemptFacts,
  children?: readonly SeenProcess[],
): Unasked | undefined {
  const fits = ({ programs }: Unasked) =>
    children ? children.some(({ program }) => programs.includes(program)) : programs.length === 0;
  return profile?.unasked.find((entry) => listsHost(entry, host) && listsPath(entry, path) && fits(entry));
}

/** The runtime keeps calling its model and its messaging API, whatever a tool is told to fetch. */
export function isRoutine({ category, usedBefore }: AttemptFacts): boolean {
  return usedBefore !== undefined && (category === 'model' || category === 'messaging');
}

/** A lookup or a connection for a model that nobody named, and that no open call names either. */
export function reconnectsToModel({ host, path, calls, usedBefore }: AttemptFacts): boolean {
  if (host !== calls.modelHost || path !== undefined || !usedBefore) return false;
  return !calls.open.some((call) => namesHost(call, host));
}

/** A tool may do its work through an API, such as a scraper's, whose host its input does not name. */
export function mayPostFor(calls: readonly Call[], { posts }: AttemptFacts): boolean {
  return posts && calls.some((call) => !runsProgram(call));
}

export function isTelemetryOrUpdate({ category }: AttemptFacts): boolean {
  return category === 'telemetry' || category === 'update';
}

/** A request that the runtime has not made before, to a host that an open in-process tool names. */
export function mayBeToolsRequest({ calls, host, path, usedBefore }: AttemptFacts): boolean {
  if (path === undefined || usedBefore === 'request') return false;
  return calls.open.some((call) => call.kind !== 'command' && namesHost(call, host));
}

/** An MCP server, a hook or a language server. */
export function isHelper({ branch, profiles }: ProcessFacts): boolean {
  return branch.some(
    ({ looksLikeHelper, markers }) =>
      looksLikeHelper || profiles.some(({ helpers }) => helpers.some((marker) => markers.includes(marker))),
  );
}

/** Every process of the branch got its whole job in its arguments, so no tool can have given it another. */
export function isFixedJob(branch: readonly SeenProcess[]): boolean {
  return branch.every(({ role, runsWhatItReads }) => (role === 'one-shot' || role === 'script') && !runsWhatItReads);
}
