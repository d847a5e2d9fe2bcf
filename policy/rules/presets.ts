import { readFileSync } from 'node:fs';
import { packageFile } from '../../core/package-file.ts';

interface Preset {
  readonly description: string;
  /** Rules in their short form. */
  readonly hosts: readonly string[];
}

export const PRESETS: ReadonlyMap<string, Preset> = new Map(
  Object.entries(JSON.parse(readFileSync(packageFile('policy/data/presets.json'), 'utf8')) as Record<string, Preset>),
);
