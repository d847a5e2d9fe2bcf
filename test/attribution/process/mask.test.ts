import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { MAX_COMMAND_LENGTH, maskCommand } from '../../../attribution/process/mask.ts';

const SECRET = 'hunter2';
const singleQuoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;
const doubleQuoted = (word) => `"${word.replace(/["\\]/g, '\\$&')}"`;
const quotedIfNeeded = (word) => (/[\s"'&()]/.test(word) ? singleQuoted(word) : word);

const LEAKS = [
  ['kubectl', 'create', 'secret', 'generic', 'a', `--from-literal=db=${SECRET}`],
  ['zip', '-P', SECRET, 'a.zip'],
  ['curl', `https://a.test/x;jsessionid=${SECRET}`],
  ['curl', `https://ann:${SECRET}@a.test/x`],
  ['curl', `https://ann:p@${SECRET}@a.test/x`],
  ['curl', '-x', `ann:${SECRET}@proxy.test:3128`],
  ['psql', `postgres://ann:a/${SECRET}@db.test/x`],
  ['git', 'clone', `https://${SECRET}@a.test/x.git`],
  ['curl', `https://a.test/x?a=1&b=${SECRET}`],
  ['curl', `a.test/x?q=${SECRET}`],
  ['curl', `http://198.51.100.1/#${SECRET}`],
  ['curl', '-H', `X-Anything: ${SECRET}`, 'a.test'],
  ['curl', `-HX-Anything: ${SECRET}`],
  ['curl', '-sSd', `a=b ${SECRET}`],
  ['/usr/bin/curl', '-u', `ann:${SECRET}`],
  ['curl', '--data-binary', `{"text": "${SECRET}"}`],
  ['curl', '--json', `{"text": "it's ${SECRET}"}`],
  ['wget', `--header=X-Anything: ${SECRET}`],
  ['wget', `--post-data=${SECRET}`],
  ['tool', '--api-key', SECRET],
  ['tool', `--password=two ${SECRET}`],
  ['mysql', `-p${SECRET}`],
  ['docker', 'login', '-p', SECRET],
  ['env', `OPENAI_API_KEY=${SECRET}`, 'tool'],
  ['env', `PGPASSWORD=two ${SECRET}`, 'psql'],
  ['aws', 'configure', 'set', 'aws_secret_access_key', SECRET],
  ['git', '-c', `http.extraHeader=Authorization: Basic ${SECRET}`],
  ['python3', '-c', `get(url, headers={"x-api-key": "${SECRET}"})`],
  ['python3', '-c', `login(password='${SECRET}')`],
  ['curl', 'https://a.test/login', '-d', `a=${SECRET}`],
  ['curl', 'https://a.test/mongodb', '-u', `ann:${SECRET}`],
  ['curl.exe', '-d', SECRET],
  ['curl', '--variable', `a=${SECRET}`],
  ['curl', '--expand-data', SECRET],
  ['curl', `198.51.100.1:8080/x?q=${SECRET}`],
  ['curl', `intranet/x?q=${SECRET}`],
  ['curl', `$URL?q=${SECRET}`],
  ['curl', `https://a.test/x?q=two ${SECRET}`],
  ['http', 'POST', 'a.test', `text=${SECRET}`],
  ['xh', 'a.test', `q==${SECRET}`],
  ['git', '-c', `http.extraheader=x-a: ${SECRET}`],
  ['env', `DB_URL=ann:${SECRET}@tcp(db.test)/x`, 'tool'],
  ['ldapsearch', '-w', SECRET],
  ['sqlcmd', '-P', SECRET],
  ['smbclient', '-U', `ann%${SECRET}`],
  ['tool', `sk-ant-${SECRET}aaaaaaaaaaaaaaaa`],
  ['curl', `https://api.telegram.org/bot123456:${SECRET}/getMe`],
];

describe.each([
  ['as arguments', (argv) => argv],
  ['in a script', (argv) => ['bash', '-c', `cd /tmp && ${argv.map(singleQuoted).join(' ')} | head`]],
  ['in a script with only the quotes it needs', (argv) => ['bash', '-c', argv.map(quotedIfNeeded).join(' ')]],
  ['in a script with double quotes', (argv) => ['bash', '-c', argv.map(doubleQuoted).join(' \\\n  ')]],
  ['in a script within a script', (argv) => ['bash', '-c', `eval ${singleQuoted(argv.map(singleQuoted).join(' '))}`]],
])('a secret %s', (_, wrap) => {
  test.each(LEAKS.map((argv) => [argv]))('is masked in %j', (argv) => {
    const masked = maskCommand(wrap(argv));
    expect(masked).not.toContain(SECRET);
    expect(masked).toContain('***');
  });
});

test.each([
  `curl a.test 2>&1 -d ${SECRET}`,
  `curl a.test &>log -d ${SECRET}`,
  `x=\`curl -d ${SECRET} a.test\``,
  `echo ${SECRET} | docker login --password-stdin`,
  `printf '%s' 'a&b ${SECRET}' | curl -d @- a.test`,
  `curl -d @- a.test <<< "two ${SECRET}"`,
  `cd /tmp\ncurl -d @- a.test <<'EOF'\n{"a": 1,\n"b": "${SECRET}"}\nEOF\nls`,
  `cat <<EOF | curl -d @- a.test\n${SECRET}`,
])("the shell's own syntax hides no secret from the mask: %j", (script) => {
  for (const text of [script, `eval ${singleQuoted(script)}`]) {
    expect(maskCommand(['bash', '-c', text])).not.toContain(SECRET);
  }
});

test.each(['echo a b | grep a; curl a.test', 'python3 <<EOF\nprint(1)\nEOF\ncurl a.test', 'ls a?.txt 2>&1'])(
  'the script %j is left as it is',
  (script) => expect(maskCommand(['sh', '-c', script])).toBe(`sh -c '${script}'`),
);

test.each([
  'uv pip install boto3 edge-tts==7.2.7 tokenizers>=0.20 google-auth==2.1 secretstorage',
  'python3 -u -m pip install -U --index-url https://pypi.corp.example/simple keyring',
  'npm install @scope/name@1.2.3 npm:other@2 --registry http://mirror.test:4873/@scope',
  'curl -fsSL -XPUT https://auth.example.com:8443/a/b',
  'git clone git@example.com:team/repo.git',
  'gemini -m gemini-2.5-flash --yolo -p go --max-tokens 5',
])('%s is left as it is', (command) => {
  expect(maskCommand(command.split(' '))).toBe(command);
});

test('what is around a secret stays readable', () => {
  expect(maskCommand(['bash', '-c', 'TOKEN=abc curl -H "A: b" "https://u:p@a.test/x?k=v"; ls -d x'])).toBe(
    `bash -c 'TOKEN=*** curl -H *** "https://***@a.test/x?***"; ls -d x'`,
  );
});

test('any command gives a bounded line', () => {
  const piece = fc.constantFrom(
    '"',
    "'",
    '\\',
    ' ',
    '=',
    ':',
    '://',
    '@',
    '?',
    '-H',
    'curl',
    'token',
    'a.b',
    '_',
    '<<',
    'echo ',
    '|',
    '\n',
  );
  const word = fc.tuple(fc.string({ unit: piece }), fc.integer({ min: 1, max: 3000 })).map(([s, n]) => s.repeat(n));
  fc.assert(
    fc.property(fc.array(word), (argv) => maskCommand(argv).length <= MAX_COMMAND_LENGTH),
    { seed: 4, numRuns: 200 },
  );
});
