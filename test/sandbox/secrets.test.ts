import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { environmentWithPlaceholders, filesWithPlaceholders } from '../../cli/run/secrets.ts';
import { scratch } from '../support/scratch.ts';

const secret = (name: string, value: string, file?: string) => ({ name, value, file, placeholder: `<${name}>` });

test('a value is replaced in every variable, the longer of two first, and a short one only where it stands alone', () => {
  const secrets = [
    secret('A', 'long-value'),
    secret('B', 'long-value-more'),
    secret('PIN', '1234'),
    secret('F', 'from-a-file'),
  ];
  const env = { A: 'long-value', URL: 'https://u:long-value-more@h', PIN: '1234', COPY: '1234', PORT: '12345' };
  expect(environmentWithPlaceholders(env, secrets)).toEqual({
    A: '<A>',
    B: '<B>',
    F: '<F>',
    URL: 'https://u:<B>@h',
    PIN: '<PIN>',
    COPY: '<PIN>',
    PORT: '12345',
  });
});

test.each([
  ['a Basic header', (text) => `extraheader = AUTHORIZATION: basic ${btoa(`x-access-token:${text}`)}`],
  ["Docker's settings", (text) => `{"auth":"${btoa(`abc:${text}`)}"}`],
  ["npm's settings", (text) => `//registry.test/:_password=${btoa(text)}`],
  ['a URL', (text) => `https://u:${encodeURIComponent(text)}@registry.test/`],
  ['a URL that was escaped by hand', (text) => `https://u:${text.replace('@', '%40').replace('/', '%2f')}@h`],
  ['a script', (text) => `KEY=${text.replace(/[&"]/g, '\\$&')}`],
  ['JSON', (text) => JSON.stringify({ key: text })],
  ['XML', (text) => `<password>${text.replace('&', '&amp;').replace('"', '&quot;')}</password>`],
  ['UTF-16', (text) => Buffer.from(`KEY=${text}\r\n`, 'utf16le').toString('latin1')],
])('a copy in %s becomes the placeholder in the same form, and another value stays', (_form, write) => {
  const secrets = [{ name: 'KEY', value: 'p@s/s&"1', placeholder: 'outgate0123456789abc', file: undefined }];
  const folder = scratch({ copy: write('p@s/s&"1'), other: write('p@s/s&"2') });
  expect(filesWithPlaceholders(secrets, [folder])).toEqual({
    [join(folder, 'copy')]: Buffer.from(write('outgate0123456789abc')),
  });
  expect(environmentWithPlaceholders({ COPY: write('p@s/s&"1') }, secrets).COPY).toBe(write('outgate0123456789abc'));
});

test("copies are found in settings files, and keep their other bytes; a secret's own file is replaced wherever it lies", () => {
  const folder = scratch({
    '.env': Buffer.from('A=\xff\r\nKEY=long-value\r\n', 'latin1'),
    '.config/tool/hosts.yml': 'long-value',
    '.profile': 'nothing',
    'deep/er/token': Buffer.from('\ufefflong-value', 'utf16le'),
  });
  const files = filesWithPlaceholders([secret('KEY', 'long-value', join(folder, 'deep/er/token'))], [folder]);
  expect(Object.entries(files).map(([path, bytes]) => [path.slice(folder.length), bytes.toString('latin1')])).toEqual([
    ['/.env', 'A=\xff\r\nKEY=<KEY>\r\n'],
    ['/.config/tool/hosts.yml', '<KEY>'],
    ['/deep/er/token', '<KEY>\n'],
  ]);
});

test('crowded folders do not use up the search, and a linked dot-folder is searched too', () => {
  const crowd = (folder: string) => Array.from({ length: 2001 }, (_, index) => [`${folder}${index}`, '']);
  const work = scratch(Object.fromEntries([...crowd(''), ['.env', 'long-value']]));
  const home = scratch(Object.fromEntries([...crowd('.agent/logs/'), ['dotfiles/gh/hosts.yml', 'long-value']]));
  symlinkSync('dotfiles', join(home, '.config'));
  expect(Object.keys(filesWithPlaceholders([secret('KEY', 'long-value')], [work, home]))).toEqual([
    join(work, '.env'),
    join(home, '.config/gh/hosts.yml'),
  ]);
});
