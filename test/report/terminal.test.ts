import { expect, test } from 'vitest';
import { Terminal, wrap } from '../../report/formats/terminal.ts';

test('a table lines up by the columns that its text takes on a screen', () => {
  const columns = [{ title: 'Name' }, { title: 'Count', kind: 'number' as const }];
  const rows = [
    ['評価', '1'],
    ['cafe\u0301', '2'],
    ['abcdef', '3'],
  ];
  expect(new Terminal().table({ columns, rows })).toEqual([
    '  Name    Count',
    '  評価        1',
    '  cafe\u0301        2',
    '  abcdef      3',
  ]);
});

test.each([
  ['評価 評価 評価', ['評価 評価', '評価']],
  ['cafe\u0301 cafe\u0301 a', ['cafe\u0301 cafe\u0301', 'a']],
  ['a `b c d e f g` h', ['a', '`b c d e f g`', 'h']],
])('%s is wrapped at nine columns', (text, lines) => expect(wrap(text, 9)).toEqual(lines));
