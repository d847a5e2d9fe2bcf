// The stub in this process, on loopback, in front of a fake upstream.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect } from 'node:net';
import dnsPacket from 'dns-packet';
import { onTestFinished } from 'vitest';
import { parseEndpoint } from '../../core/endpoint.ts';
import { Stub } from '../../dns/stub.ts';
import { Gate } from '../../gate/gate.ts';
import { parsePolicy } from '../../policy/parse.ts';
import { Resolver } from '../../resolver/resolver.ts';
import { FrameReader, framed } from '../../resolver/wire.ts';
import { FakeDns } from '../support/fake-dns.ts';
import { scratchFile } from '../support/scratch.ts';

/** A resolver whose clock a test can move, and which reads none of the machine's files. */
export function resolverFor(upstreams: FakeDns[], { hosts = '', resolvConf = '' } = {}) {
  const clock = { now: 0 };
  const files = { hostsFile: scratchFile('hosts', hosts), resolvConf: scratchFile('resolv.conf', resolvConf) };
  const resolver = new Resolver({
    upstreams: upstreams.map(({ endpoint }) => parseEndpoint(endpoint)),
    now: () => clock.now,
    ...files,
  });
  onTestFinished(() => resolver.close());
  return { resolver, clock, ...files };
}

export async function startStub(policy: string, { hosts = '', resolvConf = '', approvals = undefined } = {}) {
  const upstream = await FakeDns.start({ 'allowed.test': '198.51.100.10' });
  const { resolver, clock } = resolverFor([upstream], { hosts, resolvConf });
  const events = [];
  const outcomes = [];
  const faults = [];
  const gate = new Gate({
    resolver,
    approvals,
    run: 'test',
    policy: parsePolicy(policy),
    attributor: { findProcess: () => undefined, attribute: () => ({ origin: 'unknown', evidence: 'none' }) },
    sink: {
      decision: (event) => events.push(event),
      transferred: () => {},
      closed: (event, outcome) => outcomes.push({ event, ...outcome }),
    },
  });
  const stub = new Stub(gate, resolver, (error) => faults.push(error));
  const { port } = await stub.listen({ address: '127.0.0.1', port: 0 });
  onTestFinished(() => stub.close());
  const ask = async (name: string, type = 'A', extras = {}) => decode(await overUdp(port, query(name, type, extras)));
  return { stub, gate, faults, port, upstream, resolver, clock, events, outcomes, ask };
}

export function query(name: string, type = 'A', extras = {}): Buffer {
  return dnsPacket.encode({ id: 7, flags: dnsPacket.RECURSION_DESIRED, questions: [{ name, type }], ...extras });
}

export function edns(fields = {}) {
  return { additionals: [{ type: 'OPT', name: '.', udpPayloadSize: 1232, ...fields }] };
}

/** A query for labels that no encoder would write. */
export function rawQuery(...labels: string[]): Buffer {
  const name = labels.map((label) => Buffer.from(String.fromCharCode(label.length) + label, 'latin1'));
  return Buffer.concat([query('a').subarray(0, 12), ...name, Buffer.of(0, 0, 1, 0, 1)]);
}

export function decode(message: Buffer) {
  const reply = dnsPacket.decode(message);
  const option = reply.additionals[0]?.options.find(({ code }) => code === 15)?.data;
  return {
    ...reply,
    bytes: message.length,
    data: reply.answers.map((record) => record.data),
    extendedError: option && { code: option.readUInt16BE(), text: option.toString('utf8', 2) },
  };
}

export async function overUdp(port: number, message: Buffer): Promise<Buffer> {
  const socket = createSocket('udp4');
  socket.send(message, port, '127.0.0.1');
  const [reply] = await once(socket, 'message');
  socket.close();
  return reply;
}

/** Sends the messages in one write, half-closes, and reads to the end. */
export async function overTcp(port: number, ...messages: Buffer[]) {
  const socket = connect(port, '127.0.0.1').end(Buffer.concat(messages.map(framed)));
  const frames = new FrameReader();
  for await (const chunk of socket) frames.push(chunk);
  const replies = [];
  for (let frame = frames.next(); frame; frame = frames.next()) replies.push(decode(frame));
  return replies;
}
