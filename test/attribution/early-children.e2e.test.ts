// A child from start-up may be finishing the runtime's job, or waiting for a tool's. The first tool call comes at once.
import { beforeAll, describe, expect, test } from 'vitest';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { labels, script, underRun } from './scenario.ts';

describe.runIf(needs('lab', 'curl', 'python3'))('a child from start-up that is given work', () => {
  const lab = useLab();
  beforeAll(() => lab.host.site('model.test'));

  const python = (steps: string) => [
    'python3',
    '-c',
    `import os, socket, subprocess, urllib.request as web
def ask_model(): web.urlopen('http://model.test/ask', b'{}').read()
${steps}`,
  ];
  const worker = `import os, sys, urllib.request as web
print(flush=True)
web.urlopen(os.read(int(sys.argv[1]), 99).decode())`;
  const through = (ends: string) =>
    python(`theirs, ours = ${ends}
argv = ['python3', '-c', ${JSON.stringify(worker)}, str(theirs)]
child = subprocess.Popen(argv, pass_fds=[theirs], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
child.stdout.readline()
ask_model()
os.write(ours, b'http://agent.test/')
child.wait()`);

  test.each([
    ['through a socket', () => through('[end.detach() for end in socket.socketpair()]')],
    ['through a pipe of its own', () => through('os.pipe()')],
    [
      'as commands that its script reads',
      () =>
        script(`
          const shell = start(bash('while read line; do eval "$line"; done'), { stdin: 'pipe' });
          await askModel();
          shell.stdin.end('curl -s http://agent.test/\\n');
          await shell.done;`),
    ],
  ])("%s is not taken for the runtime's", async (_, command) => {
    const { events } = await underRun(lab, command());
    expect(labels(events)['agent.test']).toBe('unknown long-lived-child');
  });
});
