// What is known about each agent runtime, from the YAML files in this folder or from a user's own.
import { readFileSync } from 'node:fs';
import { lazy } from '../../core/lazy.ts';
import { packageFile } from '../../core/package-file.ts';
import { inlineScript, isProgram, isShell, type Program, programOf } from '../process/program.ts';
import type { Profile, Unasked } from './schema.ts';

export type { Profile, Unasked };

export const PARSED_PROFILES = 'dist/attribution/profiles.json';

/** The build has parsed them, since a client's first request would otherwise wait for that. */
export const builtInProfiles = lazy(
  (): readonly Profile[] => JSON.parse(readFileSync(packageFile(PARSED_PROFILES), 'utf8')) as Profile[],
);

/** The runtime that a command starts, also through an interpreter, `env` or a package runner such as `npx`. */
export function detectProfile(argv: readonly string[], among = builtInProfiles()): Profile | undefined {
  const program = programOf(argv, { throughRunners: true });
  return among.find((profile) => isProgramOf(profile, program));
}

export function isProgramOf({ programs, launchers }: Profile, program: Program): boolean {
  if (programs.some((name) => isProgram(program, name))) return true;
  const code = launchers.length > 0 && !isShell(program) && inlineScript([program.path, ...program.arguments]);
  return typeof code === 'string' && launchers.some((text) => code.includes(text));
}

export function listsHost({ hosts }: Unasked, host: string): boolean {
  return hosts.some((listed) => (listed.startsWith('.') ? `.${host}`.endsWith(listed) : listed === host));
}

/** An entry with no paths covers every request, and also a connection or a DNS query, which has none. */
export function listsPath({ paths }: Unasked, path: string | undefined): boolean {
  const covers = (listed: string) =>
    listed.endsWith('/**') ? `${path}/`.startsWith(listed.slice(0, -2)) : listed === path;
  return paths.length === 0 || paths.some(covers);
}
