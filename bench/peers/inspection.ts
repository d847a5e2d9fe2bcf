// outgate with `--inspect`, beside Squid's ssl_bump and mitmproxy. nginx is the origin, over HTTP/1.1 and HTTP/2.
import { truncateSync } from 'node:fs';
import type { Figure } from '../figure.ts';
import { program } from '../programs.ts';
import { residentMegabytes } from './footprint.ts';
import { LOAD_CORE, pathTo, SITE, startOnCore, write } from './network.ts';
import { interleave, ratio } from './rounds.ts';
import * as subjects from './subjects.ts';
import * as loads from './tls-loads.ts';

const MODEL_STREAMS = 100;
const STREAM_SECONDS = 5;
/** More than any subject moves in a round. The file is sparse. */
const LARGE_BYTES = 20e9;

function startSite(): void {
  truncateSync(write('large', ''), LARGE_BYTES);
  const scratch = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`);
  const settings = write('nginx.conf', [
    'daemon off; master_process off; pid nginx.pid; events { worker_connections 4096; }',
    `http { access_log off; keepalive_requests 1000000000; output_buffers 2 256k; ${scratch.join(' ')}`,
    `server { listen ${SITE.address}:443 ssl http2; ssl_protocols TLSv1.2 TLSv1.3; root .;`,
    'ssl_certificate origin.pem; ssl_certificate_key origin.key; location = /hello { return 200 "hello~"; } } }',
  ]);
  startOnCore(LOAD_CORE, 'nginx', [program('nginx'), '-e', 'stderr', '-p', pathTo('.'), '-c', settings]);
}

async function memoryAfterOneRequest(outgate: subjects.Subject): Promise<Figure> {
  const socket = await loads.openInspected(outgate.port);
  await loads.fetchHello(socket);
  socket.destroy();
  const value = await residentMegabytes(outgate);
  const detail = 'resident, after one inspected request';
  return { name: 'Memory, idle, with inspection', value, unit: 'MB', target: { atMost: 140 }, detail };
}

async function addedTokenDelay({ port }: subjects.Subject): Promise<Figure> {
  const stopModel = await loads.serveModel();
  const direct = await loads.tokenDelay(undefined, MODEL_STREAMS, STREAM_SECONDS);
  const inspected = await loads.tokenDelay(port, MODEL_STREAMS, STREAM_SECONDS);
  stopModel();
  return {
    name: `Delay added to a model's token, with ${MODEL_STREAMS} streams`,
    value: inspected - direct,
    unit: 'ms',
    target: { atMost: 2 },
    detail: `medians: ${inspected.toFixed(2)} ms through outgate, ${direct.toFixed(2)} ms directly`,
  };
}

export async function inspection(): Promise<Figure[]> {
  startSite();
  const outgate = await subjects.startOutgate('outgate', ['--inspect']);
  const [squid, mitmproxy] = [await subjects.startBumpingSquid(), await subjects.startMitmproxy()];
  const all = [outgate, squid, mitmproxy];

  const memory = await memoryAfterOneRequest(outgate);
  const [ours, bySquid, byMitmproxy] = await interleave(loads.keptAliveRequests, all);
  const figures = [
    ratio('Inspected requests a second, kept alive', [ours, bySquid], 0.7),
    ratio('Inspected requests a second, kept alive', [ours, byMitmproxy], 5),
    // Squid speaks no HTTP/2.
    ratio('Inspected HTTP/2 requests a second', await interleave(loads.http2Requests, [outgate, mitmproxy]), 5),
    ratio('New inspected connections a second', await interleave(loads.newConnections, all), 0.9),
    ratio('One inspected download, GB a second', await interleave(loads.download, all), 0.9),
    await addedTokenDelay(outgate),
    memory,
  ];
  await subjects.checkNothingLost(outgate);
  await Promise.all(all.map(subjects.stop));
  return figures;
}
