// Wildcards for host labels, paths and package names. The agent writes the text, so no regular expression is built from
// a pattern: one with several wildcards could backtrack for minutes.

/** Whether `text` fits `pattern`, in which each `*` stands for any number of characters. */
export function matchesGlob(pattern: string, text: string): boolean {
  return matchesSequence(pattern, text, '*', Object.is);
}

/** The same over any items, with `star` for any number of them, in at most `pattern.length × items.length` steps. */
export function matchesSequence(
  pattern: ArrayLike<string>,
  items: ArrayLike<string>,
  star: string,
  fits: (part: string, item: string) => boolean,
): boolean {
  let next = 0;
  let lastStar = -1;
  let starEnd = 0;
  for (let index = 0; index < items.length; ) {
    const part = pattern[next];
    if (part === star) {
      lastStar = next++;
      starEnd = index;
    } else if (part !== undefined && fits(part, items[index] ?? '')) {
      next++;
      index++;
    } else if (lastStar >= 0) {
      next = lastStar + 1;
      index = ++starEnd;
    } else {
      return false;
    }
  }
  while (pattern[next] === star) next++;
  return next === pattern.length;
}
