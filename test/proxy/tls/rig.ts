import { once } from 'node:events';
import { Agent, request as http1Request } from 'node:http';
import { connect as connectHttp2, createSecureServer } from 'node:http2';
import { createServer as createHttpsServer } from 'node:https';
import { connect as connectTcp } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { onTestFinished } from 'vitest';
import { CertificateAuthority } from '../../../proxy/tls/authority.ts';
import { InProcessAuthority } from '../../support/certificates.ts';
import { listen, startRig } from '../rig.ts';

/** outgate trusts the first, and has never heard of the second. */
export const [publicAuthority, privateAuthority] = [new InProcessAuthority(), new InProcessAuthority()];
export const authority = CertificateAuthority.create();

const hello = (_request, response) => response.end('hello');

/** `version` is 1 or 2 for a server that speaks only that, or `both`. */
export async function origin(version, handle = hello, options = {}) {
  const requests = [];
  const create = version === 1 ? createHttpsServer : createSecureServer;
  const server = create(
    { ...publicAuthority.issue(), allowHTTP1: version === 'both', ...options },
    (request, response) => {
      requests.push(request);
      handle(request, response);
    },
  );
  return { ...(await listen(server)), requests };
}

/** `rule` adds keys to the allow rule, and `more` adds lines to the policy. */
export const policyFor = (port, rule = '', more = '') =>
  `inspect: true\nallow: [{ host: .allowed.test, ports: [${port}], private: true, ${rule} }]\n${more}`;

export async function inspecting(server, { rule, more, policy, ...options } = {}) {
  const text = policy ?? policyFor(server.port, rule, more);
  const rig = await startRig(text, { authority, roots: publicAuthority.cert, ...options });

  /** Opens a tunnel and starts TLS in it. The client trusts outgate alone, unless `ca` says otherwise. */
  async function tls({ host = 'allowed.test', ...tlsOptions } = {}) {
    const tunnel = connectTcp({ port: rig.port, host: '127.0.0.1', noDelay: true }).on('error', () => {});
    onTestFinished(() => void tunnel.destroy());
    tunnel.write(`CONNECT ${host}:${server.port} HTTP/1.1\r\n\r\n`);
    const [answer] = await once(tunnel, 'data');
    if (!answer.includes(' 200 ')) throw new Error(answer.toString());
    const servername = /[a-z]/.test(host) ? host : undefined;
    const socket = connectTls({ socket: tunnel, host, servername, ca: authority.certificate, ...tlsOptions });
    await once(socket, 'secureConnect');
    return socket.on('error', () => {});
  }

  /** An HTTP client on one inspected connection. */
  async function client(version, tlsOptions = {}) {
    const socket = await tls({ ALPNProtocols: [version === 1 ? 'http/1.1' : 'h2'], ...tlsOptions });
    const site = `${tlsOptions.host ?? 'allowed.test'}:${server.port}`;
    const http = version === 1 ? http1Client(socket, site) : http2Client(socket, site);
    const fetch = (path?, { body, ...init } = {}) => {
      const exchange = http.open(path, init);
      exchange.upload.end(body);
      return exchange.whole();
    };
    return { ...http, socket, fetch };
  }

  return { server, rig, tls, client, requestEvents: () => rig.events.filter(({ channel }) => channel === 'https') };
}

/** `response` settles with the head. `whole` reads to the end, and says in `cut` whether the client saw a failure. */
function exchangeOf(upload, response) {
  response.catch(() => {});
  async function whole() {
    const { status, headers, body, trailers, wasReset } = await response;
    const chunks = [];
    let cut = false;
    try {
      for await (const chunk of body) chunks.push(chunk);
    } catch {
      cut = true;
    }
    const bytes = Buffer.concat(chunks);
    return { status, headers, bytes, text: bytes.toString(), trailers: { ...trailers() }, cut: cut || wasReset() };
  }
  return { upload, response, whole };
}

function http1Client(socket, site) {
  const agent = Object.assign(new Agent({ keepAlive: true, maxSockets: 1 }), { createConnection: () => socket });
  function open(path = '/', { method = 'GET', headers = {}, host = site, trailers } = {}) {
    const upload = http1Request({ agent, method, path, headers: { host, ...headers } }).on('error', () => {});
    if (trailers) upload.addTrailers(trailers);
    const response = once(upload, 'response').then(([body]) => {
      const { statusCode: status, headers } = body.on('error', () => {});
      return { status, headers, body, trailers: () => body.trailers, wasReset: () => false };
    });
    return exchangeOf(upload, response);
  }
  return { open };
}

function http2Client(socket, site) {
  const session = connectHttp2(`https://${site}`, { createConnection: () => socket }).on('error', () => {});
  onTestFinished(() => session.destroy());
  function open(path = '/', { method = 'GET', headers = {}, host = site, trailers } = {}) {
    const head = { ':method': method, ':path': path, ':authority': host, ...headers };
    const upload = session.request(head, { waitForTrailers: Boolean(trailers), endStream: method === 'GET' });
    let received: object | undefined;
    upload.on('error', () => {}).on('trailers', (fields) => (received = Object.fromEntries(Object.entries(fields))));
    upload.on('wantTrailers', () => upload.sendTrailers(trailers));
    const response = new Promise((resolve, reject) => {
      upload.on('close', () => reject(new Error('no response')));
      upload.on('response', (headers, flags) => {
        const wasReset = () => Boolean(upload.rstCode);
        resolve({ status: headers[':status'], headers, flags, body: upload, trailers: () => received, wasReset });
      });
    });
    return exchangeOf(upload, response);
  }
  return { open, session };
}

/** Every pair of a client's version and a server's. */
export const VERSION_PAIRS = [
  [1, 1],
  [1, 2],
  [2, 1],
  [2, 2],
];
