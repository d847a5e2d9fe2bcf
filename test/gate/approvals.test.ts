import { spawnSync } from 'node:child_process';
import { PassThrough } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Asking } from '../../cli/engine/asking.ts';
import { promptOnTerminal } from '../../cli/serve/prompt.ts';
import { Flow } from '../../gate/flow.ts';
import { parseHost } from '../../policy/host.ts';
import { callerOf, connectTo, policyOf, queryFor, requestTo, startGate } from './rig.ts';

const POLICY = `
allow: [allowed.test, { host: tools.test, origin: runtime }]
deny: [denied.test, 198.51.100.66, 'web.test:443', { host: ours.test, origin: agent }]
clients: { build: { from: [203.0.113.0/24] } }`;

async function asking(options = {}) {
  const answers = new Asking('test', undefined);
  const { approvals } = answers;
  const rig = await startGate(POLICY, {
    approvals,
    names: { 'new.test': '198.51.100.12', 'inside.test': '10.0.0.1' },
    hosts: '10.0.0.2 printer.test\n198.51.100.66 alias.test',
    resolvConf: 'search corp.test',
    ...options,
  });
  const answer = (isApproved) => approvals.answer(approvals.list()[0].id, isApproved);
  return { ...rig, asking: answers, approvals, answer };
}

function useFakeTime() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
}

describe('an unlisted connection', () => {
  test('waits with nothing sent, and passes once approved', async () => {
    const { ask, approvals, answer, upstream, events } = await asking();
    const process = { info: { pid: 7, command: 'curl new.test', parents: [] } };
    const waiting = [1, 2].map(() => ask(connectTo('new.test'), callerOf('agent', { process })));
    await nextTurn();
    expect(approvals.list()).toMatchObject([
      { host: 'new.test', port: 443, origin: 'agent', process: { pid: 7 }, waiting: 2 },
    ]);
    expect([upstream.queries, events]).toEqual([[], []]);
    answer(true);
    for (const flow of await Promise.all(waiting)) expect(flow.route.addresses).toEqual([parseHost('198.51.100.12')]);
    expect(events[0]).toMatchObject({
      verdict: 'allow',
      reason: 'approved',
      rule: 'new.test:443 (approved for this run)',
    });
  });

  test('stays approved for the run, across a reload, until a deny rule ends it', async () => {
    const { gate, ask, answer } = await asking();
    const first = ask(connectTo('new.test'));
    answer(true);
    const flow = await first;
    gate.reload(await policyOf('allow: []'));
    expect([flow.isOpen, await ask(connectTo('new.test'))]).toEqual([true, expect.any(Flow)]);
    gate.reload(await policyOf('deny: [new.test]'));
    expect([flow.isOpen, (await ask(connectTo('new.test'))).event.reason]).toEqual([false, 'deny-rule']);
  });

  test('is decided by a reload that allows or denies it, and waits on through any other', async () => {
    const { gate, ask, approvals, reasons } = await asking();
    const [allowed, denied] = ['new.test', 'bad.test', 'still.test'].map((name) => ask(connectTo(name)));
    gate.reload(await policyOf('allow: [new.test]\ndeny: [bad.test]'));
    await Promise.all([allowed, denied]);
    expect(reasons().sort()).toEqual(['allow listed', 'deny deny-rule']);
    expect(approvals.list()).toMatchObject([{ host: 'still.test' }]);
  });

  test('opens nothing wider than what was asked', async () => {
    const { ask, answer, approvals } = await asking();
    const first = ask(connectTo('new.test'));
    answer(true);
    const tunnel = await first;
    void ask(connectTo('new.test:22'));
    void ask(connectTo('sub.new.test'));
    void ask(connectTo('new.test'), callerOf('runtime'));
    void ask(connectTo('new.test'), callerOf('agent', { source: '203.0.113.9' }));
    expect(approvals.size).toBe(4);
    expect(await ask(requestTo('https://new.test/', { tunnel }), callerOf('unknown'))).toBeInstanceOf(Flow);
    expect(tunnel.reconsider({ serverName: parseHost('other.test') })).toBe(false);
  });

  test('is refused after its approval where the name turns out to be private', async () => {
    const { ask, answer, reasons } = await asking();
    const waiting = ask(connectTo('inside.test'));
    answer(true);
    await waiting;
    expect(reasons()).toEqual(['deny private-address']);
  });

  test('is declined by a refusal, or after 60 s, and is asked about again', async () => {
    const { ask, answer, events, upstream } = await asking();
    useFakeTime();
    const refused = ask(connectTo('new.test'));
    answer(false);
    await refused;
    const unanswered = ask(connectTo('new.test'));
    await vi.advanceTimersByTimeAsync(59_999);
    expect(events).toHaveLength(1);
    await vi.advanceTimersByTimeAsync(1);
    await unanswered;
    expect(events).toMatchObject([
      { verdict: 'deny', reason: 'declined', detail: 'a person refused it' },
      { verdict: 'deny', reason: 'declined', detail: 'nobody answered in 60 s' },
    ]);
    expect(upstream.queries).toEqual([]);
  });

  test('takes its question away when its last client leaves, and is on record', async () => {
    const { gate, ask, approvals, reasons, upstream } = await asking();
    const attempts = [connectTo('new.test'), connectTo('new.test')];
    const waiting = attempts.map((attempt) => ask(attempt));
    const [{ id }] = approvals.list();
    gate.withdraw(attempts[0]);
    expect(approvals.list()).toMatchObject([{ waiting: 1 }]);
    gate.withdraw(attempts[1]);
    await Promise.all(waiting);
    expect([approvals.answer(id, true), reasons(), upstream.queries]).toEqual([
      false,
      Array(2).fill('deny unlisted'),
      [],
    ]);
  });

  test('is refused at once in a flood, and all are on record at the end', async () => {
    const { gate, ask, approvals, events } = await asking();
    for (let index = 0; index < 100; index++) void ask(connectTo('n0.test'));
    for (let index = 1; index < 100; index++) void ask(connectTo(`n${index}.test`));
    await nextTurn();
    expect([approvals.size, approvals.list()[0].waiting, events.length]).toEqual([32, 64, 36 + 68]);
    expect(await ask(connectTo('allowed.test'))).toBeInstanceOf(Flow);
    await gate.close();
    expect(events).toHaveLength(200);
  });
});

test.each([
  ['a denied name', connectTo('denied.test')],
  ['a denied address', connectTo('198.51.100.66')],
  ['a name known to have a denied address', connectTo('alias.test')],
  ["a rule's other origin", connectTo('tools.test')],
  ['a public resolver', connectTo('dns.google')],
  ['DNS over TLS', connectTo('allowed.test:853')],
  [
    'DoH on any host',
    requestTo('http://new.test/', { request: { method: 'GET', target: '/', headers: [], isDoh: true } }),
  ],
  ['a private address', connectTo('10.0.0.1')],
  ['a metadata address', connectTo('169.254.169.254:80')],
  ['a metadata name', connectTo('metadata.google.internal:80')],
  ['loopback', connectTo('localhost:8080')],
  ['a name known to be private', connectTo('printer.test')],
  ['a name claimed at any address', connectTo('new.test', { channel: 'tcp', addressMismatch: true })],
  ['a query for a denied name', queryFor('denied.test')],
  ['a query for a name that is denied on a web port', queryFor('web.test')],
  ['a query for a name that is denied to this origin', queryFor('ours.test')],
  ['a query for a name known to have a denied address', queryFor('alias.test')],
  ['a reverse query', queryFor('1.0.0.10.in-addr.arpa', 'PTR')],
  ['a search-list try', queryFor('allowed.test.corp.test')],
  ['a query to an outside resolver', { ...queryFor('new.test'), address: '203.0.113.53' }],
  ['a packet', { channel: 'packet', host: parseHost('198.51.100.12'), port: 443 }],
])('%s is never asked about', async (_, attempt) => {
  const { gate, approvals } = await asking();
  expect([gate.authorize(callerOf(), attempt).event?.verdict, approvals.size]).toEqual(['deny', 0]);
});

describe('a client that ignores the proxy', () => {
  test('waits at its DNS queries, and one approval covers them and its connection to a web port', async () => {
    const { ask, answer, approvals, upstream } = await asking();
    const queries = ['A', 'AAAA'].map((type) => ask(queryFor('new.test', type)));
    await nextTurn();
    expect([approvals.list(), upstream.queries]).toMatchObject([
      [{ host: 'new.test', port: undefined, waiting: 2 }],
      [],
    ]);
    answer(true);
    const [{ answer: found }] = await Promise.all(queries);
    const captured = (port) =>
      connectTo(`new.test:${port}`, { channel: 'tcp', originalDestination: found.addresses[0] });
    expect(await ask(captured(443))).toBeInstanceOf(Flow);
    expect((await ask(connectTo('198.51.100.12'))).attempt.host.text).toBe('new.test');
    void ask(captured(22));
    expect(approvals.list()).toMatchObject([{ port: 22 }]);
  });

  test.runIf(process.platform === 'linux')('takes its question away when it ends inside a sandbox', async () => {
    vi.useFakeTimers({ toFake: ['setInterval'] });
    onTestFinished(() => void vi.useRealTimers());
    const { ask, approvals, upstream } = await asking({ callersAreLocal: true });
    const from = (pid) => callerOf('agent', { process: { info: { pid } } });
    const ended = ask(queryFor('new.test'), from(spawnSync('true').pid));
    void ask(queryFor('still.test'), from(process.pid));
    vi.advanceTimersToNextTimer();
    expect((await ended).event.detail).toContain('the client left');
    expect([approvals.list(), upstream.queries]).toMatchObject([[{ host: 'still.test' }], []]);
  });

  test('is not asked about again under its search list', async () => {
    const { ask, answer, reasons } = await asking();
    const first = ask(queryFor('new.test'));
    answer(false);
    await first;
    await ask(queryFor('new.test.corp.test'));
    expect(reasons()).toEqual(['deny declined', 'deny unlisted']);
  });
});

describe('the terminal', () => {
  async function prompting() {
    const rig = await asking();
    useFakeTime();
    const [input, screen] = [new PassThrough(), []];
    promptOnTerminal(rig.asking, input, (text) => screen.push(text));
    async function type(line, afterMs = 1000) {
      vi.advanceTimersByTime(afterMs);
      input.write(`${line}\n`);
      await nextTurn();
      return screen.at(-1);
    }
    return { ...rig, screen, type };
  }

  test('shows who asks as plain text, and takes a bare answer', async () => {
    const { ask, screen, type } = await prompting();
    const process = { info: { pid: 7, command: 'curl \x1b[2J', parents: [] } };
    void ask(connectTo('new.test'), callerOf('agent', { process }));
    expect(screen[0]).toMatch(/^Allow new.test:443 for the agent, pid 7: curl /);
    expect(screen[0]).not.toContain('\x1b');
    expect(await type('a')).toContain('no policy file');
    expect(await type('Y')).toContain('Approved new.test:443');
  });

  test('needs the id where the answer could be meant for another question', async () => {
    const { gate, ask, approvals, type } = await prompting();
    const harmless = connectTo('new.test');
    void ask(harmless);
    expect(await type('y', 10)).toContain("question's id");
    gate.withdraw(harmless);
    void ask(connectTo('swapped.test'));
    expect(await type('y')).toContain("question's id");
    void ask(connectTo('second.test'));
    expect(await type('y')).toContain("question's id");
    expect(await type(`n ${approvals.list()[1].id}`)).toContain('Refused second.test:443');
    expect(approvals.list()).toMatchObject([{ host: 'swapped.test' }]);
  });
});
