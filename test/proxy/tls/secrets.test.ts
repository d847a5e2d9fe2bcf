// The swap itself is tested with the gate. These tests show that the proxy passes every part of an exchange through it.
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { placeholderFor } from '../../../gate/secrets/placeholder.ts';
import { policyOf } from '../../gate/rig.ts';
import { inspecting, origin, policyFor, VERSION_PAIRS } from './rig.ts';

const VALUE = 'sk-made-up-value-for-this-test';
const PLACEHOLDER = placeholderFor('KEY', VALUE);
const headers = { authorization: `Bearer ${PLACEHOLDER}` };

async function withSecret(server) {
  vi.stubEnv('KEY', VALUE);
  onTestFinished(() => void vi.unstubAllEnvs());
  return inspecting(server, {
    policy: await policyOf(policyFor(server.port, '', 'secrets: { KEY: { hosts: [allowed.test] } }')),
  });
}

describe.each(VERSION_PAIRS)(
  'from an HTTP/%i client to an HTTP/%i server, a secret',
  (clientVersion, serverVersion) => {
    it('is swapped into a header but not a body, and out of every part of the reply', async () => {
      const bodies = [];
      const server = await origin(serverVersion, async (request, response) => {
        bodies.push(await text(request));
        response.setHeader('x-echo', VALUE);
        response.write(`key ${VALUE.slice(0, 9)}`, () => {
          response.addTrailers({ 'x-late': VALUE });
          response.end(VALUE.slice(9));
        });
      });
      const { rig, client } = await withSecret(server);
      const reply = await (await client(clientVersion)).fetch('/', { method: 'POST', headers, body: PLACEHOLDER });
      expect([server.requests[0].headers.authorization, bodies]).toEqual([`Bearer ${VALUE}`, [PLACEHOLDER]]);
      expect([reply.text, reply.headers['x-echo'], reply.trailers['x-late']]).toEqual([
        `key ${PLACEHOLDER}`,
        PLACEHOLDER,
        PLACEHOLDER,
      ]);
      expect(rig.events[1].secret).toBe('KEY');
      expect(JSON.stringify([rig.events, rig.outcomes])).not.toContain(VALUE);
    });

    it('is swapped out of a large reply that was compressed unasked', async () => {
      const padding = 'x'.repeat(2_000_000);
      const server = await origin(serverVersion, (_, response) => {
        response.setHeader('content-encoding', 'gzip');
        response.end(gzipSync(padding + VALUE));
      });
      const reply = await (await (await withSecret(server)).client(clientVersion)).fetch('/', { headers });
      expect([reply.cut, reply.text === padding + PLACEHOLDER]).toEqual([false, true]);
    });
  },
);

it('a request that names another host gets no secret', async () => {
  const { server, client } = await withSecret(await origin(2));
  expect((await (await client(2)).fetch('/', { headers, host: 'www.allowed.test' })).status).toBe(421);
  expect(server.requests).toEqual([]);
});

it('a reply that cannot be searched for the secret is cut', async () => {
  const server = await origin(1, (_, response) => response.setHeader('content-encoding', 'gzip').end(VALUE));
  const { rig, client } = await withSecret(server);
  const reply = await (await client(1)).fetch('/', { headers }).catch(() => ({ cut: true, text: '' }));
  expect([reply.cut, reply.text, rig.endings()[0]]).toEqual([true, '', 'bad-response']);
});

it('a WebSocket message that echoes the secret does not show it', async () => {
  const server = await origin(1);
  new WebSocketServer({ server: server.server }).on('connection', (socket, request) =>
    socket.on('error', () => {}).send(`{"auth":"${request.headers.authorization}"}`),
  );
  const socket = await (await withSecret(server)).tls({ ALPNProtocols: ['http/1.1'] });
  const client = new WebSocket(`wss://allowed.test:${server.port}/`, { headers, createConnection: () => socket });
  const message = String((await once(client, 'message'))[0]);
  client.on('error', () => {}).terminate();
  expect(message).toMatch(/^\{"auth":"Bearer .+"\}$/);
  expect(message).not.toContain(VALUE);
});
