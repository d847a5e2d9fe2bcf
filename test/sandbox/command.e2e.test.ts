import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { OUTGATE } from '../support/outgate.ts';
import { ACCOUNTS, node, python, runsIn, sh } from './runs.ts';

const COUNT_SIGNALS = `
  const seen = [];
  for (const name of ['SIGHUP', 'SIGUSR1', 'SIGINT']) process.on(name, () => console.log(seen.push(name)));
  process.on('SIGTERM', () => { console.log(...seen); process.exit(7); });
  setInterval(() => {}, 1000); console.log(0);`;

describe.runIf(needs('lab', 'python3', 'curl')).each(ACCOUNTS)('the command, as $who', ({ asUser }) => {
  const lab = useLab();
  const { run, start, prepare, folder } = runsIn(lab, asUser);

  test('gets its input, arguments, folder and environment, and standard output is its alone', async () => {
    const cwd = await folder('echo "allow: [api.test]" > outgate.yaml');
    const script = 'cat; printf "[%s]" "$@" "$PWD" "$ODD"; echo oops >&2; exit 42';
    const { stdout, stderr, code, record } = await run(['--name', 'first'], sh(script, '', '--observe', 'a b'), {
      cwd,
      input: 'piped\n',
      env: { ODD: 'x=\n€' },
    });
    expect({ stdout, code }).toEqual({ stdout: `piped\n[][--observe][a b][${cwd}][x=\n€]`, code: 42 });
    expect(stderr.split('\n')).toEqual([expect.stringContaining('outgate.yaml'), 'oops', expect.any(String), '']);
    expect(record).toMatchObject({ name: 'first', exitCode: 42, isolated: true, mode: 'enforce', state: 'ended' });
    expect(record.command).toContain('exit 42');
    expect(record.policyPath).toContain('outgate.yaml');
  });

  test('has blocking pipes and default signals, so a full or closed pipe acts as in any pipeline', async () => {
    const script = 'head -c 3000000 /dev/zero; grep -E "^Sig(Ign|Blk)" /proc/self/status >&2; exec yes';
    const pipeline = '{ "$@"; echo "status $?" >&2; } | (sleep 1; head -c 3000002 | tail -c 2)';
    const { stdout, stderr } = await lab.exec(sh(pipeline, ...prepare([], sh(script)).argv), { asUser });
    expect(stdout).toBe('y\n');
    // The C library keeps signals 32 and 33 to itself.
    expect(stderr).toMatch(/SigBlk:\s0+\nSigIgn:\s0+[01][08]0{7}\n.*status 141\n$/s);
  });

  test.each([[], ['--no-sandbox']].map((flags) => [flags]))('127 and 126 are as in a shell, with %j', async (flags) => {
    const cwd = await folder('echo "echo bare" > plain; cp plain script; chmod +x script');
    const [missing, plain, script] = await Promise.all(
      ['no-such-program', './plain', './script'].map((program) => run(flags, [program], { cwd })),
    );
    expect(missing).toMatchObject({ code: 127, stderr: expect.stringContaining('no-such-program: command not found') });
    expect(plain).toMatchObject({ code: 126, record: { exitCode: 126 } });
    expect(script).toMatchObject({ code: 0, stdout: 'bare\n' });
  });

  test('gets each signal once, whether it was sent to outgate or to the whole group', async () => {
    const running = start([], node(COUNT_SIGNALS));
    const sends = [
      [running.pid, 'SIGHUP'],
      [-running.pid, 'SIGINT'],
      [-running.pid, 'SIGUSR1'],
      [running.pid, 'SIGUSR1'],
      [running.pid, 'SIGTERM'],
    ] as const;
    for (const [index, [target, signal]] of sends.entries()) {
      await running.waitFor(new RegExp(`^${index}$`, 'm'));
      process.kill(target, signal);
    }
    const { stdout, stderr, code } = await running.exited;
    expect({ code, last: stdout.split('\n').at(-2) }).toEqual({ code: 7, last: 'SIGHUP SIGINT SIGUSR1 SIGUSR1' });
    expect(stderr).not.toContain('Debugger');
  });

  test('when a signal ends it, the same signal ends outgate, with the run on record', async () => {
    const running = start([], sh('echo ready; exec sleep 600'));
    await running.waitFor(/^ready/);
    expect(await running.stop('SIGTERM')).toMatchObject({ signal: 'SIGTERM' });
    expect(running.stored().record).toMatchObject({ state: 'ended', exitCode: 143, stoppedBy: 'SIGTERM' });
  });

  test('a command that kills itself is not on record as stopped', async () => {
    const { record } = await run([], sh('kill -TERM $$'));
    expect([record.exitCode, record.stoppedBy]).toEqual([143, undefined]);
  });

  test('peak memory is that of the whole tree, with shared pages counted once, and CPU is recorded', async () => {
    const { record } = await run(
      [],
      python(`
import os, time
shared = b'x' * 60_000_000
if os.fork() == 0: own = b'y' * 40_000_000
else: own = b'z' * 40_000_000
while time.process_time() < 0.5: pass
time.sleep(2)`),
    );
    expect(record.peakMemoryBytes).toBeGreaterThan(140e6);
    expect(record.peakMemoryBytes).toBeLessThan(170e6);
    expect(record.peakCpuPercent).toBeGreaterThan(2);
    expect(record.peakCpuPercent).toBeLessThanOrEqual(130);
    expect((await run([], ['sleep', '0.3'])).record.peakMemoryBytes).toBeLessThan(10e6);
  });

  test('criteria are stored beforehand, and their commands run once, inside, at the end', async () => {
    const criteria = `criteria:
  - { name: Inside, command: "cat made; cat /etc/resolv.conf; grep NoNewPrivs /proc/self/status; echo once >> count; cat count" }
  - { name: Fails, command: exit 3 }`;
    const cwd = await folder(`echo '${criteria}' > criteria.yaml`);
    const script = 'echo late > made; echo > criteria.yaml; true';
    const { record, code } = await run(['--criteria', 'criteria.yaml'], sh(script), { cwd });
    expect(code).toBe(0);
    expect(record.criteria.text).toBe(`${criteria}\n`);
    expect(record.commandResults).toMatchObject([
      { exitCode: 0, output: `late\nnameserver 127.0.0.1\nNoNewPrivs:\t1\nonce` },
      { exitCode: 3 },
    ]);
  });

  test.each([[[]], [['--no-sandbox']]])(
    'SIGTERM during the criteria closes the run without them, with %j',
    async (flags) => {
      // The command ends by itself once nobody reads its output.
      const cwd = await folder(
        `echo 'criteria: [{ name: Slow, command: "touch began; while echo; do sleep 0.1; done" }]' > c.yaml`,
      );
      const running = start([...flags, '--criteria', 'c.yaml'], ['true'], { cwd });
      await running.until(() => existsSync(join(cwd, 'began')));
      expect((await running.stop('SIGTERM')).stderr).toMatch(/inconclusive/i);
      expect(running.stored().record.state).toBe('ended');
      expect(running.stored().record.commandResults).toBeUndefined();
    },
  );

  test('with a broken policy or criteria file, it is never started', async () => {
    const cwd = await folder('echo "alow: []" > bad.yaml');
    for (const flag of ['--policy', '--criteria']) {
      const outcome = await start([flag, 'bad.yaml'], ['echo', 'ran'], { cwd }).exited;
      expect(outcome).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('bad.yaml') });
    }
  });

  test('with a store that is read-only or full, it is never started', async () => {
    for (const options of ['ro', 'size=4k']) {
      const cwd = await folder('mkdir store');
      await lab.client.sh('mount -t tmpfs -o "mode=777,$2" lab "$1/store"', cwd, options);
      const outcome = await lab.outgate(['run', '--data', 'store', '--', 'echo', 'ran'], { asUser, cwd });
      expect(outcome).toMatchObject({ code: 125, stdout: '', stderr: expect.stringContaining('was not started') });
    }
  });

  test('the policy may come through a pipe or a descriptor, and its file is still read-only', async () => {
    lab.host.site('api.test');
    const cwd = await folder('echo "allow: [api.test]" > p.yaml');
    const command = sh('curl -s https://api.test; test -w p.yaml || echo covered');
    const { argv } = prepare(['--policy', '/dev/stdin'], command);
    const { stdout, stderr } = await lab.exec(sh('cat p.yaml | "$@"; "$@" < p.yaml', ...argv), { asUser, cwd });
    expect(stdout, stderr).toBe('hello from api.test\nhello from api.test\ncovered\n');
  });

  test.each([
    ['mkdir in; cd in', ['--hide', '..'], 'holds the working folder'],
    [':', ['--hide', '/'], 'holds the working folder'],
    ['rmdir "$PWD"', [], 'working folder no longer exists'],
    [':', ['--publish', '61128'], "outgate's own"],
  ])('after `%s`, with %j, it is never started', async (script, flags, cause) => {
    const { argv } = prepare(flags, ['echo', 'ran']);
    const outcome = await lab.exec(sh(`${script}; exec "$@"`, ...argv), { asUser, cwd: await folder() });
    expect(outcome).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(cause) });
  });

  test('the summary names what was refused of an allowed host, and its last line can be pasted', async () => {
    lab.host.site('api.test');
    const script = `curl -s https://api.test https://api.test:9999
      curl -s --noproxy '*' --resolve api.test:443:198.51.100.20 https://api.test`;
    const run = (...flags) => lab.outgate(['run', '--allow', 'api.test', ...flags, '--', ...sh(script)], { asUser });
    const { stderr } = await run('--data', "it's here");
    const [, refused] = /2 allowed, 2 refused: (.*)/.exec(stderr);
    expect(refused.split(' and ').sort()).toEqual(['api.test (at a fallback address)', 'api.test:9999']);
    const pasted = /In full: outgate (.*)/.exec(stderr)[1];
    const report = await lab.exec(sh(`cd /; "$@" ${pasted}`, ...OUTGATE), { asUser });
    expect(report).toMatchObject({ code: 0, stdout: expect.stringContaining('api.test') });
    expect((await run()).stderr).not.toContain('--data');
  });

  test('--no-sandbox sets the proxy variables alone, and says that the run was not isolated', async () => {
    lab.host.site('api.test');
    lab.host.site('other.test');
    const script = `curl -s https://api.test https://other.test; curl -s --noproxy "*" https://other.test
      echo $NODE_USE_ENV_PROXY`;
    const { stdout, stderr, record, events } = await run(['--no-sandbox', '--allow', 'api.test'], sh(script));
    expect(stdout).toBe('hello from api.test\nhello from other.test\n1\n');
    expect(events.map(({ verdict }) => verdict)).toEqual(['allow', 'deny']);
    expect(record.isolated).toBe(false);
    expect(stderr.match(/not isolated/g)).toHaveLength(2);
    expect((await start(['--no-sandbox', '--transparent'], ['true']).exited).code).toBe(2);
  });
});
