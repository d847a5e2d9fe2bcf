// Finds a profile by its name, or reads a user's own. Only this needs the YAML parser and the schema.
import { existsSync } from 'node:fs';
import { UsageError } from '../../core/errors.ts';
import { readYaml } from '../../policy/files/yaml-file.ts';
import { builtInProfiles, type Profile } from './profile.ts';
import { profileSchema } from './schema.ts';

/** A built-in profile by its name or its program's, or the profile in a file. */
export function loadProfile(nameOrFile: string): Profile {
  const name = nameOrFile.toLowerCase();
  const known = builtInProfiles().find((profile) => profile.name === name || profile.programs[0] === name);
  if (known) return known;
  if (existsSync(nameOrFile) || /[./\\]/.test(nameOrFile)) return readProfile(nameOrFile);
  const names = builtInProfiles().map((profile) => profile.name);
  throw new UsageError(`There is no profile "${nameOrFile}". Name a profile file, or one of: ${names.join(', ')}.`);
}

export function readProfile(file: string): Profile {
  return readYaml(file, profileSchema).value;
}
