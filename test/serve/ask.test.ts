import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { answerPending, listPending, readApprovalSecret } from '../../gate/approvals/client.ts';
import { Client } from '../proxy/rig.ts';
import { inProcess } from '../support/in-process.ts';
import { OUTGATE, outgate, serve } from '../support/outgate.ts';
import { jsonLines, Running, succeed, until } from '../support/process.ts';
import { scratch, scratchFile } from '../support/scratch.ts';

const connect = (server, target) => new Client(server.proxyPort).send(`CONNECT ${target} HTTP/1.1\r\n\r\n`);
const question = (server) => until(async () => (await listPending(server.data))[0]);

// The resolver knows no name, so an approved connection ends in a 502 with nothing dialled.
it('holds a connection until `approve` or `refuse`, and `--always` writes the narrow rule', async () => {
  const server = await serve(['--ask'], { policy: '# Ours\nallow:\n  - allowed.test\n' });
  const command = (name, ...args) => inProcess(name, ...args, '--data', server.data);

  const refused = connect(server, 'new.test:8443');
  const { id } = await question(server);
  expect(jsonLines(await succeed(command('pending', '--json')))).toMatchObject([
    { id, host: 'new.test', port: 8443, origin: 'unknown', run: server.run },
  ]);
  await server.waitFor(new RegExp(`outgate approve ${id}`));
  expect(await (await server.fetch('/metrics')).text()).toContain('outgate_pending_approvals 1');
  expect(await succeed(command('refuse', id))).toBe('Refused new.test:8443.\n');
  expect(await refused.reply()).toMatch(/^HTTP\/1.1 403 .*\(declined\)/);
  await expect(answerPending(server.data, id, 'approve')).rejects.toThrow('It may have expired');

  const approved = connect(server, 'new.test:8443');
  expect(await succeed(command('approve', (await question(server)).id, '--always'))).toContain('Added');
  expect(await approved.reply()).toMatch(/^HTTP\/1.1 502/);
  await server.decision({ host: 'new.test', verdict: 'allow', reason: 'approved' });
  expect(readFileSync(server.policyFile, 'utf8')).toMatch(
    /^# Ours\nallow:\n {2}- allowed.test\n {2}- .*new.test.*8443/,
  );
  expect(await (await server.fetch('/metrics')).text()).toContain('outgate_pending_approvals 0');
});

it('takes no answer without the token, nor through the proxy, and withdraws the question of a client that leaves', async () => {
  const server = await serve(['--ask'], { policy: 'allow: [{ host: 127.0.0.1, ports: [1024-65535] }]' });
  const file = join(server.data, 'keys/asking', `${server.run}.json`);
  const { port } = JSON.parse(readFileSync(file, 'utf8'));
  const client = connect(server, 'new.test:443');
  const { id } = await question(server);

  for (const authorization of ['', 'Bearer wrong', `Bearer ${readApprovalSecret(server.data)}`]) {
    const reply = await fetch(`http://127.0.0.1:${port}/${id}/approve`, { method: 'POST', headers: { authorization } });
    expect(reply.status).toBe(401);
  }
  expect(await connect(server, `127.0.0.1:${port}`).reply()).toContain('own listeners');
  const modes = [file, join(server.data, 'keys/approval-secret'), join(server.data, 'keys')];
  expect(modes.map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o600, 0o700]);

  client.socket.destroy();
  await server.decision({ host: 'new.test', verdict: 'deny', reason: 'unlisted' });
  expect(await listPending(server.data)).toEqual([]);

  // A run that was killed leaves its file behind, which must not stop `pending`.
  await server.stop('SIGKILL');
  expect(await listPending(server.data)).toEqual([]);
});

it.runIf(process.platform === 'linux')(
  'turns away the answers of an agent under its own account, and warns of it',
  async () => {
    const server = await serve(['--ask'], { policy: 'allow: []' });
    const approve = `
    const [node, ...cli] = ${JSON.stringify(OUTGATE)};
    process.stdin.once('data', (id) => {
      const args = [...cli, 'approve', String(id), '--data', ${JSON.stringify(server.data)}];
      console.log('exit', require('child_process').spawnSync(node, args, { stdio: ['ignore', 1, 1] }).status);
    });`;
    const request = `require('net').connect(${server.proxyPort}, '127.0.0.1').write('CONNECT new.test:443 HTTP/1.1\\r\\n\\r\\n');`;
    const asker = new Running([process.execPath, '-e', approve + request]);
    const runtime = new Running([process.execPath, scratchFile('claude', approve)]);
    const { id } = await question(server);
    for (const agent of [asker, runtime]) {
      agent.child.stdin.write(id);
      await agent.waitFor(/exit \d/);
      expect(agent.stdout).toMatch(/only a person may answer.*\nexit 2/);
    }
    await server.waitFor(/could answer its own questions/);
    expect(await answerPending(server.data, id, 'refuse')).toBe('Refused new.test:443.');
  },
);

it.each([
  [['run', '--ask', '--no-sandbox'], ['--', 'true'], 'could answer its own questions'],
  [['serve', '--ask', '--observe'], [], 'nothing to ask'],
])('%j is wrong usage', async (args, rest, cause) => {
  const { code, stderr } = await outgate([...args, '--data', scratch(), ...rest], { cwd: scratch() });
  expect([code, stderr]).toEqual([2, expect.stringContaining(cause)]);
});
