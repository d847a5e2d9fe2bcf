import { createSocket } from 'node:dgram';
import { request } from 'node:http';
import { connect, type Socket } from 'node:net';
import type { Readable } from 'node:stream';
import dnsPacket from 'dns-packet';
import { LOOPBACK } from './upstreams.ts';
import { TIMEOUT_MS } from './waiting.ts';

/** Few enough that the kernel's buffer never drops one. */
const QUERIES_IN_FLIGHT = 64;

export const RCODE = { answered: 0, failed: 2, refused: 3 };

export function dial(port: number): Socket {
  return connect(port, LOOPBACK).on('error', () => {});
}

/** The next bytes, or nothing if the socket closes or stays silent. The socket is paused afterwards. */
export function nextText(socket: Readable, timeoutMs = TIMEOUT_MS): Promise<string> {
  return new Promise((resolve) => {
    const settle = (chunk?: unknown): void => {
      clearTimeout(timer);
      socket.off('data', settle).off('close', settle).pause();
      resolve(Buffer.isBuffer(chunk) ? chunk.toString('latin1') : '');
    };
    const timer = setTimeout(settle, socket.destroyed ? 0 : timeoutMs);
    socket.on('data', settle).on('close', settle).resume();
  });
}

/** `status` is 0 where there was no reply. */
export async function openTunnel(proxyPort: number, target: string): Promise<{ socket: Socket; status: number }> {
  const socket = dial(proxyPort);
  socket.write(`CONNECT ${target} HTTP/1.1\r\nHost: ${target}\r\n\r\n`);
  return { socket, status: Number((await nextText(socket)).split(' ')[1] ?? 0) };
}

export async function statusOf(proxyPort: number, target: string): Promise<number> {
  const { socket, status } = await openTunnel(proxyPort, target);
  socket.destroy();
  return status;
}

export async function echoes(socket: Socket): Promise<boolean> {
  socket.write('ping');
  return (await nextText(socket)) === 'ping';
}

export function fetchThrough(proxyPort: number, url: string): Promise<number> {
  return new Promise((resolve) => {
    const options = {
      host: LOOPBACK,
      port: proxyPort,
      path: url,
      agent: false,
      signal: AbortSignal.timeout(TIMEOUT_MS),
    };
    request(options, (response) => response.resume().on('end', () => resolve(response.statusCode ?? 0)))
      .on('error', () => resolve(0))
      .end();
  });
}

/** Asks for each name, and counts the replies by their code. Gives up when replies stop. */
export function lookUp(dnsPort: number, count: number, nameOf: (index: number) => string): Promise<number[]> {
  const socket = createSocket('udp4');
  const byCode = Array<number>(16).fill(0);
  let [asked, answered] = [0, 0];
  const ask = (): void => {
    const questions = [{ type: 'A', name: nameOf(asked) } as const];
    socket.send(
      dnsPacket.encode({ type: 'query', id: asked++ % 2 ** 16, flags: dnsPacket.RECURSION_DESIRED, questions }),
    );
  };
  return new Promise((resolve) => {
    const finish = (): void => {
      clearTimeout(silence);
      socket.close();
      resolve(byCode);
    };
    const silence = setTimeout(finish, TIMEOUT_MS);
    socket.on('error', finish).on('message', (reply) => {
      (byCode[reply.readUInt8(3) & 0xf] as number)++;
      silence.refresh();
      if (++answered === count) finish();
      else if (asked < count) ask();
    });
    socket.connect(dnsPort, LOOPBACK, () => {
      while (asked < Math.min(count, QUERIES_IN_FLIGHT)) ask();
    });
  });
}
