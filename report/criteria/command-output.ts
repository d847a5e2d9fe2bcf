import { maskCommand } from '../../attribution/process/mask.ts';

/** The end of the output says why a command failed; a report has no room for more. */
const KEPT_CHARACTERS = 2000;
/** More than is kept, since a secret is known by what stands before it. */
const SCANNED_CHARACTERS = 16_000;
const PRIVATE_KEY = /(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----)[\s\S]*?(?=-----END |$)/g;

/** The end of what a criterion's command prints. It is stored and goes into reports, so its secrets are masked. */
export class CommandOutput {
  #tail = '';
  #isCut = false;

  add(text: string): void {
    const whole = this.#tail + text;
    this.#isCut ||= whole.length > SCANNED_CHARACTERS;
    this.#tail = whole.slice(-SCANNED_CHARACTERS);
  }

  masked(): string {
    // A line without its start may be a secret without its name.
    const wholeLines = this.#isCut ? this.#tail.replace(/^[^\n]*/, '…') : this.#tail;
    const lines = wholeLines.replace(PRIVATE_KEY, '$1 *** ').split('\n');
    return lines
      .map((line) => maskCommand([line]))
      .join('\n')
      .trim()
      .slice(-KEPT_CHARACTERS);
  }
}
