// Which of a profile's off switches a runtime has set already, so that no finding advises one of those.
import { closeSync, constants, fstatSync, openSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { lazy } from '../../core/lazy.ts';
import { fieldsOf } from '../json.ts';
import type { Profile } from './schema.ts';

const loadToml = lazy(() => createRequire(import.meta.url)('smol-toml'));
const loadYaml = lazy(() => createRequire(import.meta.url)('yaml'));

const MAX_SETTINGS_BYTES = 64 * 1024;
const VARIABLE = /^[A-Z][A-Z\d_]*$/;
const TRUE = /^(1|true|yes|on)$/i;

/** A switch is `NAME=value` for a variable, or `a.b: value` or `a.b=value` for a setting in a file or an argument. */
export function switchesSet(profile: Profile, argv: readonly string[], env: NodeJS.ProcessEnv): string[] {
  const given = argv.find((_, index) => argv[index - 1] === '--config' || argv[index - 1] === '--settings');
  const usual = env.HOME && profile.settings?.replace(/^~/, env.HOME);
  // Codex's `--config` takes a setting, and not a file.
  const settings = (given && readSettings(given)) || (usual && readSettings(usual));
  const isSet = (line: string): boolean => {
    const [, name = '', wanted = ''] = /^([^:=]+)[:=]\s*(.*)$/.exec(line) ?? [];
    const path = VARIABLE.test(name) ? ['env', name] : name.split('.');
    const inFile = path.reduce<unknown>((section, key) => fieldsOf(section)[key], settings);
    const value = String(env[name] ?? inFile);
    return argv.includes(line) || value === wanted || (TRUE.test(wanted) && TRUE.test(value));
  };
  return [...new Set(profile.unasked.flatMap(({ off }) => off))].filter(isSet);
}

/** The agent may have written the file, or put a pipe in its place. JSON is read as the YAML that it is. */
function readSettings(file: string): unknown {
  let fd: number | undefined;
  try {
    fd = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK);
    const stats = fstatSync(fd);
    if (!stats.isFile() || stats.size > MAX_SETTINGS_BYTES) return undefined;
    const { parse } = file.endsWith('.toml') ? loadToml() : loadYaml();
    return parse(readFileSync(fd, 'utf8'), { logLevel: 'error' });
  } catch {
    return undefined;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}
