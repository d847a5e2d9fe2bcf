// What is known about each agent runtime, read from attribution/profiles/ or from a user's own file.
import { existsSync, readFileSync } from 'node:fs';
import { UsageError } from '../core/errors.ts';
import { packageFile } from '../core/package-file.ts';
import { readYaml } from '../policy/files/yaml-file.ts';
import { isProgram, type Program, programOf } from './process/program.ts';
import { type Profile, profileSchema, type Unasked } from './profiles/schema.ts';

export type { Profile, Unasked };

export const PARSED_PROFILES = 'dist/attribution/profiles.json';

let builtIn: readonly Profile[] | undefined;

/** The build has parsed them, since a client's first request would otherwise wait for that. */
export function builtInProfiles(): readonly Profile[] {
  builtIn ??= JSON.parse(readFileSync(packageFile(PARSED_PROFILES), 'utf8')) as Profile[];
  return builtIn;
}

/** A built-in profile by its name or its program's, or the profile in a file. */
export function loadProfile(nameOrFile: string): Profile {
  const name = nameOrFile.toLowerCase();
  const known = builtInProfiles().find((profile) => profile.name === name || profile.programs[0] === name);
  if (known) return known;
  if (existsSync(nameOrFile) || /[./\\]/.test(nameOrFile)) return readProfile(nameOrFile);
  const names = builtInProfiles().map((profile) => profile.name);
  throw new UsageError(`There is no profile "${nameOrFile}". Name a profile file, or one of: ${names.join(', ')}.`);
}

/** The runtime that a command starts, also through an interpreter, `env` or a package runner such as `npx`. */
export function detectProfile(argv: readonly string[], among = builtInProfiles()): Profile | undefined {
  const program = programOf(argv, { throughRunners: true });
  return among.find((profile) => isProgramOf(profile, program));
}

export function isProgramOf({ programs }: Profile, program: Program): boolean {
  return programs.some((name) => isProgram(program, name));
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

export function readProfile(file: string): Profile {
  return readYaml(file, profileSchema).value;
}
