// Puts together a tool's input that is streamed value by value, each under its JSONPath.
import { nameIn } from '../json.ts';

/** The last name of `$.steps[0].command` or of `$['urls'][1]`. */
const LAST_NAME = /([^.[\]'"]+)(?:['"]\])?(?:\[\d+\])*$/;

export class StreamedValues {
  readonly #byName = new Map<string, string | true>();
  #lengthLeft: number;
  #lastPath: string | undefined;

  constructor(maxLength: number) {
    this.#lengthLeft = maxLength;
  }

  /** A flat object, since only a value's own name says what it is. The values of one name stand on a line each. */
  get input(): Record<string, unknown> {
    return Object.fromEntries(this.#byName);
  }

  add(jsonPath: unknown, value: unknown): void {
    const path = nameIn(jsonPath);
    if (!path || this.#lengthLeft <= 0 || (typeof value !== 'string' && value !== true)) return;
    const name = LAST_NAME.exec(path)?.[1] ?? path;
    const earlier = this.#byName.get(name);
    const start = typeof earlier === 'string' ? earlier + (path === this.#lastPath ? '' : '\n') : '';
    const fragment = value === true ? '' : value.slice(0, this.#lengthLeft);
    this.#byName.set(name, value === true || start + fragment);
    this.#lengthLeft -= fragment.length + (path === this.#lastPath ? 0 : path.length);
    this.#lastPath = path;
  }
}
