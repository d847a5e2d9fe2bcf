import { expect, test } from 'vitest';
import { admin } from '../admin-server.ts';
import { askingServer } from '../asking.ts';

test('only the approval secret answers a question, and never for another site', async () => {
  const { served, reached, connect, question, secret } = await askingServer(['--admin-token', 'token']);
  const status = connect('site.test:443');
  const { id } = await question();
  const send = (path: string, headers = {}, method = 'POST') =>
    fetch(`http://${served.admin}/api/approvals${path}`, {
      method,
      headers: { authorization: 'Bearer token', ...headers },
    });
  const withSecret = { 'outgate-approval-secret': secret };

  const listed = await (await send('', {}, 'GET')).text();
  expect(JSON.parse(listed).pending).toMatchObject([{ id, host: 'site.test', port: 443, origin: 'agent' }]);
  expect(listed + JSON.stringify(served.lines)).not.toContain(secret);

  for (const headers of [
    {},
    { 'outgate-approval-secret': '' },
    { 'outgate-approval-secret': 'token' },
    { cookie: `outgate-approval-secret=${secret}` },
    { ...withSecret, 'sec-fetch-site': 'same-site' },
    { ...withSecret, 'sec-fetch-site': 'cross-site' },
  ]) {
    expect((await send(`/${id}/approve`, headers)).status, JSON.stringify(headers)).toBe(403);
  }
  expect((await send(`/${id}/approve`, { ...withSecret, authorization: '' })).status).toBe(401);
  expect((await send(`/${id}/approve`, withSecret, 'GET')).status).toBe(404);
  expect(reached).toEqual([]);

  expect((await send(`/${id}/approve`, withSecret)).status).toBe(200);
  expect([await status, reached]).toEqual([200, ['site.test:443']]);
  expect((await send(`/${id}/approve`, withSecret)).status).toBe(409);
});

test('a store that has no secret takes no answer, not even an empty one', async () => {
  const { url, json } = await admin();
  expect((await json('/api/approvals')).pending).toEqual([]);
  for (const secret of ['', 'undefined']) {
    const init = { method: 'POST', headers: { 'outgate-approval-secret': secret } };
    expect((await fetch(`${url}api/approvals/a/approve`, init)).status).toBe(403);
  }
});
