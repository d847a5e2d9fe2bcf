import { readFileSync } from 'node:fs';
import { packageFile } from '../../core/package-file.ts';
import { spellingAdvice } from '../files/problem.ts';

interface Preset {
  readonly description: string;
  /** What people call it otherwise: its language, or its clients. */
  readonly aliases?: readonly string[];
  /** Rules in their short form. */
  readonly hosts: readonly string[];
  /** Hosts that the service shares with strangers, and the paths that may be read there. */
  readonly reads?: Readonly<Record<string, readonly string[]>>;
}

export const PRESETS: ReadonlyMap<string, Preset> = new Map(
  Object.entries(JSON.parse(readFileSync(packageFile('policy/data/presets.json'), 'utf8')) as Record<string, Preset>),
);

/** The preset that a word such as `python` stands for. */
export function presetCalled(word: string): string | undefined {
  return [...PRESETS].find(([name, { aliases }]) => name === word || aliases?.includes(word))?.[0];
}

export function presetAdvice(word: string): string {
  const meant = presetCalled(word);
  return meant ? `Write "${meant}".` : spellingAdvice(word, [...PRESETS.keys()]);
}
