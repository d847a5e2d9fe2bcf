import { existsSync, renameSync, type Stats, statSync } from 'node:fs';
import { withCompanions } from '../run-files.ts';
import { openForReading } from '../schema.ts';

/** SQLITE_CORRUPT and SQLITE_NOTADB. */
const DAMAGE_CODES = [11, 26];

/** Notices when another program removes or damages a run's file, which SQLite, writing from its cache, may never do. */
export class FileWatch {
  readonly #path: string;
  #known: Stats | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  /** Call after each change of our own to the file. */
  remember(): void {
    this.#known = statSync(this.#path, { throwIfNoEntry: false }) ?? this.#known;
  }

  /** If a new file is needed, returns a clause that says what happened to the old one. */
  inspect(): string | undefined {
    if (!this.#known) return undefined;
    const now = statSync(this.#path, { throwIfNoEntry: false });
    if (!now) return 'was removed';
    if (now.ino !== this.#known.ino) return `was replaced, and that file is kept as ${this.#setAside()}`;
    const isUntouched = now.mtimeMs === this.#known.mtimeMs && now.size === this.#known.size;
    this.#known = now;
    return isUntouched || this.#isSound() ? undefined : this.#abandon();
  }

  /** Like `inspect`, but judges by the error of a failed write. */
  diagnose(error: unknown): string | undefined {
    return isDamage(error) ? this.#abandon() : undefined;
  }

  #abandon(): string {
    return `is damaged, and is kept as ${this.#setAside()}`;
  }

  #setAside(): string {
    const kept = `${this.#path}.damaged-${Date.now()}`;
    for (const file of withCompanions(this.#path).filter(existsSync))
      renameSync(file, kept + file.slice(this.#path.length));
    return kept;
  }

  #isSound(): boolean {
    try {
      const database = openForReading(this.#path);
      try {
        return database.pragma('run.quick_check(1)') === 'ok';
      } finally {
        database.close();
      }
    } catch (error) {
      // A lock or a lack of descriptors says nothing against the file.
      return sqliteCode(error) !== undefined && !isDamage(error);
    }
  }
}

function sqliteCode(error: unknown): number | undefined {
  return error instanceof Error && 'errcode' in error ? Number(error.errcode) & 0xff : undefined;
}

function isDamage(error: unknown): boolean {
  return DAMAGE_CODES.includes(sqliteCode(error) ?? 0);
}
