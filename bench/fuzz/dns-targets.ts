import assert from 'node:assert/strict';
import { type Answer, decode, encode, type OptAnswer, type Packet } from 'dns-packet';
import { parseQuery } from '../../dns/query.ts';
import { answerReply, errorReply } from '../../dns/reply.ts';
import { buildAnswer } from '../../resolver/answer.ts';
import { encodeQuery, readReply } from '../../resolver/upstream-message.ts';
import { FrameReader, HEADER_BYTES, TYPE } from '../../resolver/wire.ts';
import type { Target } from './fuzz.ts';
import { POLICY } from './promises.ts';

const NAME = 'allowed.test';
const NAME_ON_THE_WIRE = '\x07allowed\x04test\0';
const ID = 0x1234;
const RESPONSE = 0x8000;
const PLAIN_UDP_BYTES = 512;

const OPT: OptAnswer = {
  ...{ type: 'OPT', name: '.', udpPayloadSize: 1232, extendedRcode: 0, ednsVersion: 0, flags: 0, flag_do: false },
  options: [{ code: 12, length: 6 }],
};

export const dnsQuery: Target = {
  name: 'dns-query',
  samples: [
    encode({ id: ID, questions: [{ name: NAME, type: 'A' }] }),
    encode({ id: ID, questions: [{ name: 'ALLOWED.test', type: 'AAAA' }], additionals: [OPT] }),
    encode({ id: ID, questions: [{ name: `data.${NAME}`, type: 'TXT' }], additionals: [OPT] }),
  ],
  // As one label, dots and all.
  around: (host) =>
    Buffer.from([0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, host.length, ...host.subarray(0, 300), 0, 0, 1, 0, 1]),
  check(input) {
    const stream = new FrameReader();
    stream.push(input);
    while (stream.next());

    const query = parseQuery(input);
    if (query.fault !== undefined) {
      if (query.rcode !== undefined) checkReply(input, errorReply(input, query, 'malformed', query.rcode));
      return query.fault.replace(/:.*/s, '');
    }
    checkReply(input, errorReply(input, query, 'unlisted'));
    if (POLICY.decideLookup(query.host.text).verdict !== 'allow') return 'refused';
    const asked = input.toString('latin1', HEADER_BYTES, HEADER_BYTES + NAME_ON_THE_WIRE.length);
    assert.equal(asked.toLowerCase(), NAME_ON_THE_WIRE, 'another name was allowed');
    return 'allowed';
  },
};

function checkReply(query: Buffer, reply: Buffer): void {
  assert.ok(reply.length <= PLAIN_UDP_BYTES, 'a refusal does not fit a datagram');
  assert.ok(reply.readUInt16BE(2) & RESPONSE && !((query[2] ?? 0) & (RESPONSE >> 8)), 'a reply was answered');
  assert.equal(reply.readUInt16BE(6), 0, 'a refusal holds an answer');
}

function reply(type: Answer['type'] & keyof typeof TYPE, sections: Packet): Buffer {
  return encode({ id: ID, type: 'response', questions: [{ name: NAME, type }], ...sections });
}

const record = { name: NAME, ttl: 60 };

export const dnsReply: Target = {
  name: 'dns-reply',
  samples: [
    reply('A', {
      answers: [
        { ...record, type: 'CNAME', data: 'cdn.test' },
        { ...record, type: 'A', name: 'cdn.test', data: '198.51.100.7' },
        { ...record, type: 'A', name: 'evil.test', data: '203.0.113.66' },
      ],
      additionals: [OPT],
    }),
    // With the owner's name compressed, as servers send it.
    Buffer.concat([reply('A', {}).fill(1, 7, 8), Buffer.from('c00c000100010000003c0004c6336407', 'hex')]),
    reply('AAAA', { answers: [{ ...record, type: 'AAAA', data: '2001:db8::7' }] }),
    reply('TXT', { answers: [{ ...record, type: 'TXT', data: ['one', 'two'] }] }),
    reply('MX', { answers: [{ ...record, type: 'MX', data: { preference: 1, exchange: 'mail.test' } }] }),
    reply('SRV', { answers: [{ ...record, type: 'SRV', data: { port: 1, target: 'host.test' } }] }),
    reply('CAA', { answers: [{ ...record, type: 'CAA', data: { tag: 'issue', value: 'ca.test' } }] }),
    reply('A', { flags: 3, authorities: [{ ...record, type: 'SOA', data: { mname: 'ns.test', rname: 'root.test' } }] }),
  ],
  check(input) {
    const typeAt = HEADER_BYTES + NAME_ON_THE_WIRE.length;
    const type = input.length >= typeAt + 2 ? input.readUInt16BE(typeAt) : TYPE.A;
    const asked = { id: ID, name: NAME, type, edns: true };
    const believed = readReply(input, asked);
    if (typeof believed === 'string') return believed;
    assert.equal(input.readUInt16BE(0), ID, 'a reply with another id was believed');
    assert.equal(input.toString('latin1', HEADER_BYTES, typeAt).toLowerCase(), NAME_ON_THE_WIRE);
    const owners = [
      NAME,
      ...believed.records.flatMap((each) => (each.type === 'CNAME' ? each.data.toLowerCase() : [])),
    ];
    assert.ok(
      believed.records.every(({ name }) => owners.includes(name.toLowerCase())),
      'a stray record was believed',
    );

    // What is believed is passed on, so it must encode again into something that a client can read.
    const answer = buildAnswer({ name: NAME, type, ...believed, expiresAt: 0 });
    const question = encodeQuery({ ...asked, edns: false });
    const passedOn = answerReply(question, { questionEnd: question.length, edns: undefined }, answer, 0, false);
    assert.ok(passedOn.length <= PLAIN_UDP_BYTES, 'an answer does not fit a datagram');
    decode(passedOn);
    return `believed ${Math.min(believed.records.length, 3)} records`;
  },
};
