import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { gitSite } from '../clients/sites.ts';
import { node, runsIn, sh } from '../sandbox/runs.ts';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { OUTGATE, PROJECT, serve } from '../support/outgate.ts';
import { succeed } from '../support/process.ts';
import { scratchFile } from '../support/scratch.ts';

const env = { TOKEN: `ghp_${'R3al'.repeat(9)}`, BOT: 'plain-words' };
const POLICY = `
allow: [api.test, other.test]
secrets:
  TOKEN: { hosts: [api.test] }
  BOT: { hosts: [api.test], in: [path, query] }`;

function everythingIn(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1')).join('');
}

/** A file that holds the secret, from a server that knows ranges. */
function serveFile({ headers }, response) {
  const file = Buffer.from(`${'a'.repeat(200)}${env.TOKEN}\n`);
  const [, first, last] = /(\d+)-(\d*)/.exec(headers.range);
  const part = file.subarray(Number(first), last ? Number(last) + 1 : undefined);
  const range = `bytes ${first}-${Number(first) + part.length - 1}/${file.length}`;
  response.writeHead(206, { 'Content-Range': range, 'Content-Length': part.length }).end(part);
}

describe.runIf(needs('lab', 'curl'))('a secret', () => {
  const lab = useLab();
  const { run, start } = runsIn(lab, false);
  const flags = () => ['--policy', scratchFile('outgate.yaml', POLICY)];
  let bodies: string[];

  beforeEach(async () => {
    await lab.host.forget();
    bodies = [];
    lab.host.site('other.test');
    lab.host.site('api.test', async (request, response) => {
      bodies.push((await request.toArray()).join(''));
      const echo = `${request.url} ${request.headers.authorization}\n`;
      if (request.url === '/away') response.writeHead(302, { Location: 'https://other.test/' }).end();
      else if (request.url === '/file') serveFile(request, response);
      else if (request.url === '/gzip') response.writeHead(200, { 'Content-Encoding': 'gzip' }).end(gzipSync(echo));
      else response.setHeader('X-Echo', echo.trim()).end(echo);
    });
  });

  test.each(['--http1.1', '--http2'])(
    'reaches its host over %s, and never the command or the store',
    async (version) => {
      const script = `
      get() { curl -sS ${version} "$@"; }
      get -i -H "Authorization: Bearer $TOKEN" -d "history $TOKEN" https://api.test/
      get --compressed -H "Authorization: Bearer $TOKEN" https://api.test/gzip
      get -u "git:$TOKEN" https://api.test/basic
      get "https://api.test/bot$BOT/get?key=$BOT"
      echo "$TOKEN $BOT"`;
      const running = start(flags(), sh(script), { env, input: '' });
      const { stdout, stderr } = await running.exited;
      const [token, bot] = stdout.trim().split('\n').at(-1).split(' ');

      expect(lab.host.requests.map(({ url, headers }) => [url, headers.authorization])).toEqual([
        ['/', `Bearer ${env.TOKEN}`],
        ['/gzip', `Bearer ${env.TOKEN}`],
        ['/basic', `Basic ${btoa(`git:${env.TOKEN}`)}`],
        [`/bot${env.BOT}/get?key=${env.BOT}`, undefined],
      ]);
      expect(bodies[0]).toBe(`history ${token}`);
      expect(stdout.toLowerCase()).toContain(`x-echo: / bearer ${token}`);
      expect(stdout).toContain(
        `/ Bearer ${token}\n/gzip Bearer ${token}\n/basic Basic ${btoa(`git:${token}`)}\n/bot${bot}/get?key=${bot} undefined\n`,
      );
      for (const value of Object.values(env)) expect(stdout + stderr + everythingIn(running.data)).not.toContain(value);
      const requests = running.stored().events.filter(({ channel }) => channel === 'https');
      expect(requests.map(({ secret }) => secret).sort()).toEqual(['BOT', 'TOKEN', 'TOKEN', 'TOKEN']);
    },
  );

  test.each(['--http1.1', '--http2'])(
    'lets a download be resumed over %s, in the middle of an echo',
    async (version) => {
      const script = `
      get() { curl -sS ${version} -H "Authorization: $TOKEN" -w '%{http_code} ' "$@" https://api.test/file; }
      cd "$(mktemp -d)"; get -r 0-209 -o file; get -C - -o file; get -C - -o file; cat file`;
      const { stdout } = await run(flags(), sh(script), { env });
      expect(stdout).toMatch(/^206 206 416 a{200}ghp_outgate0\w{28}\n$/);
    },
  );

  test('follows no redirect, and does not go out in clear', async () => {
    const script = `
      curl -sS --location-trusted -H "Authorization: $TOKEN" https://api.test/away
      curl -sS -H "Authorization: $TOKEN" http://api.test/clear`;
    const { events } = await run(flags(), sh(script), { env });
    expect(lab.host.requests.map(({ host, headers }) => [host, headers.authorization === env.TOKEN])).toEqual([
      ['api.test', true],
      ['other.test', false],
      ['api.test', false],
    ]);
    expect(events.filter(({ secretMisuse }) => secretMisuse)).toMatchObject([{ host: 'other.test', secret: 'TOKEN' }]);
  });

  test('is swapped in a WebSocket handshake, and back in its messages', async () => {
    const sockets = new WebSocketServer({ server: lab.host.http, perMessageDeflate: { threshold: 0 } });
    onTestFinished(() => sockets.close());
    let received: string;
    sockets.on('connection', (socket, { headers }) => {
      received = headers.authorization;
      socket.send(`you sent ${received}, yes`);
    });
    const script = `
      const WebSocket = require(${JSON.stringify(join(PROJECT, 'node_modules/ws'))});
      const socket = new WebSocket('wss://api.test/', { headers: { Authorization: process.env.TOKEN } });
      socket.on('message', (text) => { console.log(String(text)); process.exit(); });`;
    const { stdout } = await run(flags(), node(script), { env });
    expect([received, stdout]).toEqual([env.TOKEN, expect.stringMatching(/^you sent ghp_outgate0\w{28}, yes\n$/)]);
  });

  test('that is missing stops the start', async () => {
    await expect(run(flags(), ['true'], { env: { BOT: env.BOT } })).rejects.toThrow('TOKEN');
  });

  test('works under `serve` for a client that `outgate env` has set up', async () => {
    const server = await serve([], { lab, env, policy: POLICY });
    const script = 'eval "$("$@")"; curl -sS -H "Authorization: $TOKEN" https://api.test/ https://other.test/';
    const stdout = await succeed(lab.exec(sh(script, ...OUTGATE, 'env', '--data', server.data)));
    expect(stdout).toMatch(/^\/ ghp_outgate0\w+\nhello from other.test\n$/);
    expect(lab.host.requests[0].headers.authorization).toBe(env.TOKEN);
    await server.stop();
    expect(server.stdout + everythingIn(server.data)).not.toContain(env.TOKEN);
  });

  test.runIf(needs('git', 'wget', 'python3'))('logs git, wget and Python in under `serve --inspect`', async () => {
    const git = gitSite();
    lab.host.site('api.test', (request, response) => {
      const isKnown = request.headers.authorization === `Basic ${btoa(`x:${env.TOKEN}`)}`;
      if (!isKnown) response.writeHead(401, { 'WWW-Authenticate': 'Basic realm="api"' }).end();
      else if (request.url === '/') response.end('welcome\n');
      else git(request, response);
    });
    const server = await serve(['--inspect'], { lab, env, policy: POLICY });
    const script = `
      eval "$("$@")"; cd "$(mktemp -d)"
      git clone -q "https://x:$TOKEN@api.test/repo.git" && cat repo/README
      wget -qO- --user x --password "$TOKEN" https://api.test/
      python3 -c 'import sys, urllib.request as u
print(u.urlopen(u.Request("https://api.test/", headers={"Authorization": sys.argv[1]})).status)' "Basic $(printf "x:$TOKEN" | base64)"`;
    expect(await succeed(lab.exec(sh(script, ...OUTGATE, 'env', '--data', server.data)))).toBe(
      'cloned\nwelcome\n200\n',
    );
  });
});
