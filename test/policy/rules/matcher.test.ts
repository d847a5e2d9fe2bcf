// The indexed decision against a plain reading of the rules, over a world small enough for them to collide often.
import { BlockList } from 'node:net';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { addressBytes, formatRange, rangeAround } from '../../../policy/address.ts';
import { compile, NO_CONTENTS } from '../../../policy/document/contents.ts';
import { readRules } from '../../../policy/document/read-rules.ts';
import { Sources } from '../../../policy/document/sources.ts';
import { HostIndex } from '../../../policy/rules/host-index.ts';
import { brief, host, request } from '../asking.ts';

const SEEDED = { seed: 3128, numRuns: 400 };

const name = fc
  .array(fc.constantFrom('a', 'b', 'ab'), { minLength: 1, maxLength: 3 })
  .map((labels) => `${labels.join('.')}.test`);
const port = fc.constantFrom(22, 80, 443);
const rule = fc.record({
  reach: fc.constantFrom('', '*.', '.'),
  name,
  ports: fc.option(fc.array(port, { minLength: 1 }), { nil: undefined }),
  origin: fc.constantFrom(undefined, 'agent', 'runtime'),
});
const rules = fc.array(rule, { maxLength: 10 });
const attempts = fc.array(fc.record({ name, port, origin: fc.constantFrom('agent', 'runtime', 'unknown') }), {
  minLength: 20,
});

/** Leaves out the YAML parser, which would take most of these tests' time. */
function policyOf(allow, deny) {
  const read =
    (effect) =>
    ({ reach, name, ports, origin }) =>
      readRules({ host: reach + name, ports, origin }, { effect, place: { file: 'test' } }, new Sources());
  return compile({ ...NO_CONTENTS, rules: [...allow.flatMap(read('allow')), ...deny.flatMap(read('deny'))] });
}

const ask = (policy, { name, port, origin }) => policy.decide(request(`${name}:${port}`, { origin }));

function plainReason(allow, deny, { name, port, origin }) {
  const covers = (rule) =>
    (rule.reach !== '*.' && name === rule.name) || (rule.reach && name.endsWith(`.${rule.name}`));
  const denies = (rule) =>
    (rule.ports?.includes(port) ?? true) &&
    [origin, 'unknown'].includes(origin === 'unknown' ? origin : (rule.origin ?? origin));
  if (deny.filter(covers).some(denies)) return 'deny-rule';
  const onPort = allow.filter(covers).filter((rule) => (rule.ports ?? [80, 443]).includes(port));
  if (onPort.some((rule) => (rule.origin ?? origin) === origin)) return 'listed';
  if (onPort.length > 0) return 'origin';
  return allow.some(covers) ? 'port' : 'unlisted';
}

test('names are decided as the rules read, in any order', () => {
  fc.assert(
    fc.property(rules, rules, attempts, (allow, deny, attempts) => {
      const policies = [policyOf(allow, deny), policyOf(allow.toReversed(), deny.toReversed())];
      const expected = attempts.map((attempt) => plainReason(allow, deny, attempt));
      const decisions = expected.map((reason) => `${reason === 'listed' ? 'allow' : 'deny'} ${reason}`).join();
      for (const policy of policies)
        expect(attempts.map((attempt) => brief(ask(policy, attempt))).join()).toBe(decisions);
    }),
    SEEDED,
  );
});

test('the stub answers every name that may be reached', () => {
  fc.assert(
    fc.property(rules, rules, attempts, (allow, deny, attempts) => {
      const policy = policyOf(allow, deny);
      for (const attempt of attempts.filter((attempt) => ask(policy, attempt).verdict === 'allow')) {
        expect(policy.decideLookup(attempt.name).verdict).toBe('allow');
      }
    }),
    SEEDED,
  );
});

test.each([
  ['ipv4', fc.ipV4(), 32],
  ['ipv6', fc.ipV6().filter((text) => host(text).text.includes(':')), 128],
])("%s ranges match as Node's own block list does, narrowest first", (family, address, bits) => {
  const prefixes = fc.array(fc.nat(bits), { minLength: 1 });
  fc.assert(
    fc.property(address, prefixes, fc.nat(bits - 1), (text, prefixes, flipped) => {
      const bytes = addressBytes(host(text).text);
      const near = bytes.map((byte, index) => (index === flipped >> 3 ? byte ^ (0x80 >> (flipped & 7)) : byte));
      const [nearText] = formatRange({ bytes: near, prefix: bits }).split('/');
      const index = new HostIndex();
      for (const prefix of prefixes) index.add({ kind: 'range', range: rangeAround(bytes, prefix) }, prefix);
      const expected = prefixes.filter((prefix) => {
        const list = new BlockList();
        list.addSubnet(host(text).text, prefix, family);
        return list.check(nearText, family);
      });
      expect(index.find({ kind: 'address', text: nearText })).toEqual(expected.sort((a, b) => b - a));
    }),
    SEEDED,
  );
});

test('among 100,000 names, where hashes collide, each finds only itself', () => {
  const index = new HostIndex();
  const nameOf = (n) => ({ kind: 'name', text: `${(n * 2654435761).toString(36)}.test` });
  for (let n = 0; n < 100_000; n++) index.add(nameOf(n), n);
  const wrong = Array.from({ length: 200_000 }, (_, n) => n).filter(
    (n) => index.find(nameOf(n)).join() !== (n < 100_000 ? `${n}` : ''),
  );
  expect(wrong).toEqual([]);
});
