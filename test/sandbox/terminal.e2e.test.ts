// A real interactive shell on a real terminal, which tmux provides.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { OUTGATE } from '../support/outgate.ts';
import { succeed } from '../support/process.ts';
import { scratchFile } from '../support/scratch.ts';
import { ACCOUNTS } from './runs.ts';

const PROGRAM = `
import fcntl, os, signal, sys, termios, urllib.request
interrupts = []
signal.signal(signal.SIGINT, lambda *_: (interrupts.append(1), print('interrupted')))
signal.signal(signal.SIGQUIT, lambda *_: print('asked to quit'))
signal.signal(signal.SIGWINCH, lambda *_: print('columns', os.get_terminal_size().columns))
print('terminal', *map(os.isatty, range(3)))
for line in sys.stdin:
    if line == 'fetch\\n': print(urllib.request.urlopen('http://api.test').read().decode(), len(interrupts), 'so far')
    if line == 'suspend\\n': os.kill(0, signal.SIGTSTP); print('back again')
    if line == 'stuff\\n':
        try: fcntl.ioctl(0, termios.TIOCSTI, b'x')
        except OSError as error: print(error.strerror)
`;

describe.runIf(needs('lab', 'tmux', 'python3')).each(ACCOUNTS)('at a terminal, as $who', ({ asUser }) => {
  const lab = useLab();
  let socket: string;
  const tmux = (...args: string[]) => succeed(lab.exec(['tmux', '-S', socket, ...args], { asUser }));
  const type = (line: string) => tmux('send-keys', line, 'Enter');
  const see = (pattern: RegExp) =>
    vi.waitFor(async () => expect(await tmux('capture-pane', '-pJS-')).toMatch(pattern), {
      timeout: 30_000,
      interval: 100,
    });
  const run = (command: string) => `${OUTGATE.join(' ')} run --allow api.test -- ${command}`;

  beforeEach(async () => {
    lab.host.site('api.test');
    socket = join(lab.home(asUser), randomUUID().slice(0, 8));
    lab.spawn(['tmux', '-S', socket, '-D'], { asUser });
    await vi.waitFor(() => tmux('-N', 'new-session', '-d', '-x', '200', 'bash --norc'), { timeout: 30_000 });
  });
  afterEach(() => tmux('kill-server'));

  test('Ctrl-C, Ctrl-\\, a resize and Ctrl-Z reach the command once each, and it keeps its network', async () => {
    await type(run(`python3 ${scratchFile('program.py', PROGRAM)}`));
    await see(/terminal True True True/);
    await tmux('send-keys', 'C-c');
    await see(/interrupted/);
    await tmux('send-keys', 'C-\\');
    await see(/asked to quit/);
    await tmux('resize-window', '-x', '150');
    await see(/columns 150/);

    await tmux('send-keys', 'C-z');
    await see(/Stopped/);
    await type('fg');
    await type('fetch');
    await see(/hello from api.test\n 1 so far/);

    await type('suspend');
    await see(/Stopped.*Stopped/s);
    await type('fg');
    await see(/back again/);
    await type('stuff');
    await see(/Operation not permitted/);
    await tmux('send-keys', 'C-d');
    await type('echo "status $?"');
    await see(/status 0/);
  });

  test("Ctrl-C that ends the command ends the script around it too, after outgate's summary", async () => {
    await type(`bash -c '${run(`sh -c "echo wait''ing; exec sleep 600"`)}; echo went"" on'`.replace("''", '\\"\\"'));
    await see(/^waiting/m);
    await tmux('send-keys', 'C-c');
    await see(/no traffic seen/);
    await type('echo "status $?"');
    await see(/^(?!.*went on).*status 130/s);
  });

  test("a scenario's progress is shown", async () => {
    const steps = '[{ name: Up, command: "true" }, restart, { name: Reply, command: exit 3 }]';
    const file = scratchFile('c.yaml', `scenario: ${steps}`);
    await type(run('sleep 600').replace(' -- ', ` --criteria ${file} -- `));
    await see(/\[1\/3\] Up: done in .*\[2\/3\] restarting the command.*\[3\/3\] Reply: exited 3 after .*FAILED/s);
  });

  test('a shell inside has job control, and the script around it gets the terminal back', async () => {
    await type(`sh -c '${run('env PS1=inner: bash --norc')}; read line; echo "got $line"'`);
    await see(/^inner:/m);
    await type('sh -c "echo wait\'\'ing; exec sleep 600"');
    await see(/^waiting/m);
    await tmux('send-keys', 'C-z');
    await see(/Stopped.*\ninner:/s);
    await type('disown; exit 0');
    await see(/no traffic seen/);
    await type('this');
    await see(/got this/);
  });
});
