import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { onTestFinished } from 'vitest';
import { listPending, readApprovalSecret } from '../../gate/approvals/client.ts';
import { serve } from '../support/outgate.ts';
import { until } from '../support/process.ts';

/** `serve --ask`, in front of a parent proxy on loopback that answers for every site and records what reaches it. */
export async function askingServer(args: string[] = []) {
  const reached: string[] = [];
  const parent = createServer().on('connect', ({ url }, socket) => {
    reached.push(url);
    socket.on('error', () => {}).end('HTTP/1.1 200 OK\r\n\r\n');
  });
  await once(parent.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void parent.close());
  const parentUrl = `http://127.0.0.1:${parent.address().port}`;
  const served = await serve(['--ask', '--parent-proxy', parentUrl, ...args], { policy: 'allow:\n  - unused.test\n' });

  /** The status of a CONNECT, which comes once its question is answered. */
  async function connect(target: string): Promise<number> {
    const headers = { 'proxy-authorization': `Basic ${btoa('agent:')}` };
    const sent = request(`http://${served.proxy}`, { method: 'CONNECT', path: target, headers }).end();
    const [response, socket] = await once(sent, 'connect');
    socket.destroy();
    return response.statusCode;
  }
  const question = () => until(async () => (await listPending(served.data))[0]);
  return { served, reached, connect, question, secret: readApprovalSecret(served.data) };
}
