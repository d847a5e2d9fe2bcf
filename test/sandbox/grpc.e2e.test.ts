import { createSecureServer, createServer, type ServerHttp2Stream } from 'node:http2';
import { beforeAll, describe, expect, test } from 'vitest';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { python, runsIn } from './runs.ts';

const NOT_FOUND = 5;
const CLIENT = `import grpc
def secure(target): return grpc.secure_channel(target, grpc.ssl_channel_credentials())
for channel in grpc.insecure_channel('grpc.test:50051'), secure('grpc.test:50052'), secure('grpc.test:50053'):
    try:
        print(list(channel.stream_stream('/lab/Echo')(iter([b'a', b'b']))))
        channel.unary_unary('/lab/Missing')(b'')
    except grpc.RpcError as error: print(error.code().name)`;

/** A message comes back in the framing that it came in, so the server needs no knowledge of it. */
function serveCall(stream: ServerHttp2Stream, headers): void {
  const head = { ':status': 200, 'content-type': 'application/grpc' };
  stream.on('error', () => {});
  if (headers[':path'] === '/lab/Echo') {
    stream.respond(head, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': 0 })).pipe(stream);
  } else stream.resume().on('end', () => stream.respond({ ...head, 'grpc-status': NOT_FOUND }, { endStream: true }));
}

describe.runIf(needs('lab', 'grpcio'))("Python's gRPC", () => {
  const lab = useLab();
  const { run } = runsIn(lab, true);
  beforeAll(async () => {
    lab.host.site('grpc.test');
    const plain = createServer().on('stream', serveCall);
    const secure = createSecureServer(lab.host.authority.issue('grpc.test')).on('stream', serveCall);
    for (const [port, server] of [
      [50051, plain],
      [50052, secure],
      [50053, secure],
    ] as const) {
      await lab.host.tcp(port, (socket) => {
        socket.allowHalfOpen = false;
        server.emit('connection', socket);
      });
    }
  });

  test.each([
    ['through the proxy', []],
    ['captured', ['--transparent']],
  ])('streams and gets its errors %s, in the clear and inspected, on listed ports alone', async (_, flags) => {
    const allow = ['--allow', 'grpc.test:50051,grpc.test:50052'];
    const { stdout, stderr, events } = await run([...allow, ...flags], python(CLIENT));
    expect(stdout, stderr).toBe(`${"[b'a', b'b']\nNOT_FOUND\n".repeat(2)}UNAVAILABLE\n`);
    expect(events).toContainEqual(expect.objectContaining({ channel: 'https', path: '/lab/Echo', status: 200 }));
    const refused = events.filter(({ verdict }) => verdict === 'deny').map(({ reason, port }) => `${reason} ${port}`);
    expect(new Set(refused)).toEqual(new Set(['port 50053']));
    expect(lab.host.connections.map(({ port }) => port)).not.toContain(50053);
  });
});
