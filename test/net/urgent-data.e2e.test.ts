import { expect, it, onTestFinished } from 'vitest';
import { listen } from '../../net/sockets.ts';
import { eventually } from '../proxy/rig.ts';
import { needs, program } from '../support/needs.ts';
import { Running } from '../support/process.ts';

it.runIf(needs('python3'))('an urgent byte holds up nothing behind it', async () => {
  const accepted = [];
  const listener = await listen({ address: '127.0.0.1', port: 0 }, { accept: (one) => accepted.push(one) });
  onTestFinished(() => listener.close());
  const connects = `import socket; s = socket.create_connection(('127.0.0.1', ${listener.endpoint.port}))`;
  const sends = `s.send(b'before '); s.send(b'!', socket.MSG_OOB); s.send(b'after'); print('sent', flush=True); s.recv(1)`;
  const client = new Running([program('python3'), '-c', `${connects}; ${sends}`]);
  await eventually(() => expect([client.stdout.trim(), accepted.length]).toEqual(['sent', 1]));

  let text = '';
  const [connection] = accepted;
  onTestFinished(() => connection.destroy());
  connection.attach({
    onData(chunk) {
      text += chunk;
      return chunk.length;
    },
  });
  await eventually(() => expect(text).toBe('before after'));
});
