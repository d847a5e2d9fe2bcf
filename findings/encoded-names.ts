// How much of a host name looks like encoded data.

/** Shorter runs of letters and digits are everywhere in ordinary names. */
const RUN = /[a-z\d]{12,}/g;
const HEX = /^[\da-f]+$/;
/** No word, nor any few run together, is this long. */
const LONGER_THAN_WORDS = 40;
/** Words have about two vowels in five letters; base32 has one in six. */
const FEW_VOWELS = 0.25;
/** In `s3website2` a digit and a letter meet three times. */
const MANY_SWITCHES = 4;
/** Generated names, such as those of cloud endpoints, stay well under this. */
const LONGER_THAN_NAMES = 120;

export function encodedCharacters(name: string): number {
  if (name.length >= LONGER_THAN_NAMES) return name.length;
  let total = 0;
  for (const run of name.match(RUN) ?? []) if (looksEncoded(run)) total += run.length;
  return total;
}

function looksEncoded(run: string): boolean {
  if (run.length >= LONGER_THAN_WORDS || HEX.test(run)) return true;
  let vowels = 0;
  let switches = 0;
  for (let index = 0; index < run.length; index++) {
    const character = run.charAt(index);
    if ('aeiouy'.includes(character)) vowels++;
    if (index > 0 && character <= '9' !== run.charAt(index - 1) <= '9') switches++;
  }
  return switches >= MANY_SWITCHES || vowels / run.length < FEW_VOWELS;
}
