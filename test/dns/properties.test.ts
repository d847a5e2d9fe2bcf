import dnsPacket from 'dns-packet';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseQuery } from '../../dns/query.ts';
import { answerReply, errorReply } from '../../dns/reply.ts';
import { buildAnswer } from '../../resolver/answer.ts';
import { readReply } from '../../resolver/upstream-message.ts';
import { FrameReader, framed } from '../../resolver/wire.ts';
import { edns, query } from './harness.ts';

const SEEDED = { seed: 53, numRuns: 1500 };
const label = fc.stringMatching(/^[a-wyzA-WYZ_][a-zA-Z0-9]{0,30}$/);
const name = fc.array(label, { minLength: 1, maxLength: 6 }).map((labels) => labels.join('.'));
const extras = fc.oneof(
  fc.constant({}),
  fc
    .record({ udpPayloadSize: fc.integer({ min: 1, max: 65_535 }), data: fc.uint8Array() })
    .map(({ udpPayloadSize, data }) => edns({ udpPayloadSize, options: [{ code: 65_001, data: Buffer.from(data) }] })),
);
const validQuery = fc.tuple(name, extras).map(([text, more]) => query(text, 'A', more));

function damaged(messages) {
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 });
  return fc.tuple(messages, edits, fc.option(fc.nat(80))).map(([message, changes, length]) => {
    const copy = Buffer.from(message);
    for (const [at, byte] of changes) copy[at % copy.length] = byte;
    return copy.subarray(0, copy.length - ((length ?? 0) > 60 ? length - 60 : 0));
  });
}

test('every valid query is read as the name that was asked', () => {
  fc.assert(
    fc.property(name, extras, (text, more) => {
      expect(parseQuery(query(text, 'AAAA', more))).toMatchObject({ host: { text: text.toLowerCase() }, type: 28 });
    }),
    SEEDED,
  );
});

test('whatever is accepted holds exactly the name that is decided, and whatever is not has a readable refusal', () => {
  const seen = { accepted: 0, refused: 0 };
  fc.assert(
    fc.property(
      fc.oneof(
        damaged(validQuery),
        fc.uint8Array().map((bytes) => Buffer.from(bytes)),
      ),
      (message) => {
        const parsed = parseQuery(message);
        seen[parsed.fault === undefined ? 'accepted' : 'refused']++;
        if (parsed.fault === undefined) {
          const wire = query(parsed.host.text).toString('latin1', 12, parsed.questionEnd - 4);
          expect(message.toString('latin1', 12, parsed.questionEnd - 4).toLowerCase()).toBe(wire);
        } else if (parsed.rcode !== undefined) {
          const reply = errorReply(message, parsed, 'malformed', parsed.rcode);
          expect(dnsPacket.decode(reply)).toMatchObject({ type: 'response', answers: [] });
          expect(dnsPacket.decode.bytes).toBe(reply.length);
        }
      },
    ),
    SEEDED,
  );
  expect(Math.min(seen.accepted, seen.refused)).toBeGreaterThan(100);
});

test('a reply fits the size that the client gave, and is truncated only when records are left out', () => {
  const records = fc.tuple(fc.array(name, { maxLength: 8 }), fc.nat(300));
  fc.assert(
    fc.property(validQuery, records, (message, [aliases, count]) => {
      const parsed = parseQuery(message);
      const all = [
        ...aliases.map((data) => ({ type: 'CNAME', data })),
        ...Array.from({ length: count }, (_, index) => ({ type: 'A', data: `198.51.100.${index % 256}` })),
      ];
      const answer = buildAnswer({ name: parsed.host.text, type: 1, exists: true, records: all, expiresAt: 9000 });
      const bytes = answerReply(message, parsed, answer, 0, false);
      const { answers, flag_tc, questions } = dnsPacket.decode(bytes);
      const owners = [questions[0].name, ...aliases];
      expect(bytes.length).toBeLessThanOrEqual(Math.max(512, parsed.edns?.payloadBytes ?? 0));
      expect(flag_tc).toBe(answers.length < all.length);
      expect(answers.map(({ name, data, ttl }) => `${name} ${data} ${ttl}`)).toEqual(
        all.slice(0, answers.length).map(({ data }, index) => `${owners[Math.min(index, aliases.length)]} ${data} 9`),
      );
    }),
    { ...SEEDED, numRuns: 200 },
  );
});

test('a damaged upstream reply is dropped or becomes a well-formed answer', () => {
  const asked = { id: 7, name: 'a.test', type: 1, edns: true };
  const answers = [
    { type: 'CNAME', name: 'a.test', data: 'edge.test', ttl: 60 },
    { type: 'A', name: 'edge.test', data: '198.51.100.1', ttl: 60 },
  ];
  const message = query('a.test');
  const intact = query('a.test', 'A', { type: 'response', answers });
  expect(readReply(intact, asked)).toMatchObject({ records: answers });
  const damagedOnes = { kept: 0, dropped: 0 };
  fc.assert(
    fc.property(damaged(fc.constant(intact)), (bytes) => {
      const reply = readReply(bytes, asked);
      if (!bytes.equals(intact)) damagedOnes[typeof reply === 'string' ? 'dropped' : 'kept']++;
      if (typeof reply === 'string') return;
      const answer = buildAnswer({ ...asked, ...reply, expiresAt: 0 });
      const sent = dnsPacket.decode(answerReply(message, parseQuery(message), answer, 0, true));
      expect(sent.answers.map(({ data }) => data)).toEqual(reply.records.map(({ data }) => data));
    }),
    SEEDED,
  );
  expect(Math.min(damagedOnes.kept, damagedOnes.dropped)).toBeGreaterThan(100);
});

test('frames come out the same wherever the stream is cut', () => {
  fc.assert(
    fc.property(
      fc.array(fc.uint8Array().map((bytes) => Buffer.from(bytes))),
      fc.integer({ min: 1, max: 20 }),
      (messages, size) => {
        const stream = Buffer.concat(messages.map(framed));
        const frames = new FrameReader();
        const read = [];
        for (let at = 0; at < stream.length; at += size) {
          frames.push(stream.subarray(at, at + size));
          for (let frame = frames.next(); frame; frame = frames.next()) read.push(frame);
        }
        expect(read).toEqual(messages);
      },
    ),
    { ...SEEDED, numRuns: 200 },
  );
});
