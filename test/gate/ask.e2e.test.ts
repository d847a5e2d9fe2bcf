import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import { listPending } from '../../gate/approvals/client.ts';
import { node, python, runsIn, sh } from '../sandbox/runs.ts';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { OUTGATE, serve } from '../support/outgate.ts';
import { succeed } from '../support/process.ts';
import { scratchFile } from '../support/scratch.ts';

describe.runIf(needs('lab', 'curl', 'python3'))('--ask', () => {
  const lab = useLab();
  const { start, folder } = runsIn(lab, false);
  const command = (data, ...args) => succeed(lab.outgate([...args, '--data', data]));
  const question = (running, data = running.data) =>
    running.until(async () => (await command(data, 'pending', '--json')).split('\n')[0]).then(JSON.parse);
  beforeEach(async () => {
    lab.host.site('new.test');
    await lab.host.forget();
  });

  test.each([
    ['uses the proxy', [], sh('curl -sS https://new.test/'), 443],
    ['ignores the proxy', ['--transparent'], sh('curl -sS https://new.test/'), null],
    ['is Node', [], node("fetch('http://new.test/').then((r) => r.text()).then((t) => process.stdout.write(t))"), null],
  ])('holds a client that %s with nothing sent, until one approval', async (_, flags, argv, port) => {
    const running = start(['--ask', ...flags], argv, { input: '' });
    const asked = await question(running);
    expect(asked).toMatchObject({ host: 'new.test', port, process: { command: expect.stringContaining('new.test') } });
    expect(running.stderr).toContain(`outgate approve ${asked.id}`);
    expect(await lab.host.reached()).toEqual([]);
    await command(running.data, 'approve', asked.id);
    expect(await running.exited).toMatchObject({ code: 0, stdout: 'hello from new.test\n' });
    expect(new Set(running.stored().events.map(({ reason }) => reason))).toEqual(new Set(['approved']));
    expect(await command(running.data, 'report')).toMatch(/Approv[\s\S]*new\.test/);
    expect(await listPending(running.data)).toEqual([]);
  });

  test('gives the command no way to answer, and keeps the policy from it after --always', async () => {
    const cwd = await folder('echo "allow: [allowed.test]" > outgate.yaml');
    const script = `
      curl -sS http://new.test/ & read id data
      "$@" pending --data "$data" 2>&1; "$@" approve "$id" --data "$data" 2>&1; ls -A "$data/keys"
      echo tried; wait; echo '# mine' 2>/dev/null >> outgate.yaml || echo read-only`;
    const running = start(['--ask'], sh(script, ...OUTGATE), { cwd });
    const { id } = await question(running);
    running.child.stdin.end(`${id} ${running.data}\n`);
    await running.waitFor(/tried/);
    expect(running.stdout).toMatch(/^Nothing is waiting.*\n.*No question .*\ntried\n$/);
    expect(await lab.host.reached()).toEqual([]);

    await command(running.data, 'approve', id, '--always');
    const { stdout, stderr } = await running.exited;
    expect(stdout).toMatch(/hello from new.test\nread-only\n$/);
    expect(stderr).not.toContain('changed while');
    expect(readFileSync(join(cwd, 'outgate.yaml'), 'utf8')).toMatch(/^allow: \[allowed.test, .*new.test.*80.*\]\n$/);
  });

  test.runIf(needs('root'))('gives another account no way to answer `serve`', async () => {
    const server = await serve(['--ask'], { lab });
    const client = lab.spawn(['curl', '-sS', '-x', server.proxy, 'http://new.test/'], { asUser: true });
    const { id } = await question(server, server.data);
    const tried = await lab.outgate(['approve', id, '--data', server.data], { asUser: true });
    expect([tried.code, tried.stderr]).toEqual([2, expect.stringContaining('Only the account that runs outgate')]);
    await command(server.data, 'refuse', id);
    expect((await client.exited).stdout).toContain('outgate refused new.test:80');
    expect(await lab.host.reached()).toEqual([]);
  });

  test('takes an answer on the terminal of `serve`', async () => {
    const policy = scratchFile('outgate.yaml', 'allow: []\n');
    const line = [...OUTGATE, 'serve', '--ask', '--policy', policy];
    const listeners = ['--proxy', '127.0.0.1:3228', '--dns', 'off', '--admin', 'off'];
    const terminal = lab.spawn(python('import pty, sys; sys.exit(pty.spawn(sys.argv[1:]))', ...line, ...listeners));
    await terminal.waitFor(/Paste this/);
    const client = lab.spawn(['curl', '-sS', '-x', '127.0.0.1:3228', 'http://new.test/']);
    const [, id] = await terminal.waitFor(/Allow new.test:80 [\s\S]*?(\w{6}): y/);
    terminal.child.stdin.write(`y ${id}\n`);
    expect((await client.exited).stdout).toBe('hello from new.test\n');
    terminal.child.stdin.write('\x03');
    expect((await terminal.exited).code).toBe(0);
  });
});
