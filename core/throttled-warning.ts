const QUIET_MS = 10_000;

/** Tells the operator of a growing loss at once, and then no more often than a person can read. */
export class ThrottledWarning {
  readonly #tell: (count: number) => void;
  #told = 0;
  #count = 0;
  #quiet: NodeJS.Timeout | undefined;

  constructor(tell: (count: number) => void) {
    this.#tell = tell;
  }

  update(count: number): void {
    this.#count = count;
    if (this.#quiet || count === this.#told) return;
    this.settle(count);
    this.#quiet = setTimeout(() => {
      this.#quiet = undefined;
      this.update(this.#count);
    }, QUIET_MS).unref();
  }

  /** The final count, which is told without delay. */
  settle(count: number): void {
    this.#count = count;
    if (count === this.#told) return;
    this.#told = count;
    this.#tell(count);
  }
}
