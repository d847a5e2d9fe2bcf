import { expect, test } from 'vitest';
import { parseTarget } from '../../../policy/rules/parse-target.ts';
import { formatTarget } from '../../../policy/rules/pattern.ts';

test.each([
  ['19-2.', '19-2.'],
  ['19-2.:22', '19-2:22'],
  ['a-2.', 'a-2'],
])('the rule %s is printed as %s, which reads as the same rule', (written, printed) => {
  expect(formatTarget(parseTarget(written))).toBe(printed);
  expect(parseTarget(printed)).toEqual(parseTarget(written));
});
