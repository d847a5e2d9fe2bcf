// Control and format characters can move a cursor, set a window title or reverse the text around them.
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Cs}]/gu;

/** Untrusted text as one inert line, with everything invisible spelled out. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.codePointAt(0) ?? 0;
    return code < 0x100 ? `\\x${code.toString(16).padStart(2, '0')}` : `\\u{${code.toString(16)}}`;
  });
}

// JSON.stringify escapes only the ASCII controls. A terminal also obeys the 8-bit ones, and the marks that reverse text.
const LEFT_RAW = /[\x7f-\x9f\p{Cf}\p{Zl}\p{Zp}]/gu;

/** JSON that parses to the same value and is inert on a terminal. */
export function printableJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, null, indent).replace(LEFT_RAW, (character) =>
    character.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );
}
