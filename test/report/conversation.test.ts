// Model calls, turns, memory at rest and scenario steps: their measures, and their place in a report.
import { describe, expect, it } from 'vitest';
import { renderHtml } from '../../report/formats/html.ts';
import { renderText } from '../../report/formats/text.ts';
import { allowed, fixed, iso, modelCall, record, SERVICE, SERVICE_TRAFFIC, storedCall } from './sample-runs.ts';

const grade = (criterion, run, events = [modelCall()]) =>
  record(events, { ...run, ...fixed(`{ name: It, measure: ${criterion} }`) }).report().criteria[0];

describe('the measures of a conversation', () => {
  it.each([
    ['model-replies, min: 1', { status: 'held', measured: 4, narrow: false }],
    ['model-replies, min: 5', { status: 'failed', measured: 4 }],
    ['turn-time, max: 15s', { status: 'held', measured: 14_000, narrow: true }],
    ['tokens, max: 4000', { status: 'failed', measured: 4400 }],
    ['idle-memory, max: 150MB', { status: 'held', measured: 120e6 }],
  ])('%s', (criterion, result) => {
    expect(grade(criterion, SERVICE)).toMatchObject(result);
  });

  const answered = (...modelCalls) => ({ firstModelCallAt: iso(1), modelCalls });
  const unstated = { inputTokens: undefined, outputTokens: undefined };

  it.each([
    [
      'a model that answered only 400',
      'model-replies, min: 1',
      { modelCalls: [storedCall(1, 1, { succeeded: false })] },
      'failed',
    ],
    ['a model that was never called', 'model-replies, min: 1', { namesModel: true }, 'failed'],
    [
      "a reply to a step's own request",
      'model-replies, min: 1',
      { modelCalls: [storedCall(1, 1, { step: 'Ready' })] },
      'failed',
    ],
    ['an API that cannot be read', 'model-replies, min: 1', answered(), 'inconclusive'],
    ['no stated usage', 'tokens, max: 9000', answered(storedCall(1, 1, unstated)), 'inconclusive'],
    [
      'usage stated in part',
      'tokens, max: 9000',
      answered(storedCall(1, 1), storedCall(3, 1, unstated)),
      'inconclusive',
    ],
    [
      'a part that is already too much',
      'tokens, max: 9',
      answered(storedCall(1, 1), storedCall(3, 1, unstated)),
      'failed',
    ],
    ['calls outside any turn', 'turn-time, max: 2s', answered(storedCall(1, 1), storedCall(9, 1)), 'held'],
    [
      'a turn that a signal cut off',
      'turn-time, max: 9s',
      { ...answered(storedCall(1, 1, { turn: '1', tools: ['shell'] })), stoppedBy: 'SIGTERM' },
      'inconclusive',
    ],
    [
      'a command that never rested',
      'idle-memory, max: 1GB',
      { ...SERVICE, usage: [{ atMs: 500, memoryBytes: 1, cpuPercent: 90 }] },
      'inconclusive',
    ],
  ])('with %s', (_, criterion, run, status) => {
    expect(grade(criterion, run).status).toBe(status);
  });

  const failure = { succeeded: false, status: 500, ...unstated };
  const first = storedCall(1, 1, { turn: '1' });
  const toolCall = storedCall(1, 1, { turn: '1', tools: ['shell'] });
  const second = (seconds) => storedCall(seconds, 1, { turn: '2' });

  it.each([
    ['a prompt that was never answered', [first, storedCall(5, 1, failure)], 'inconclusive'],
    ['a failure after a tool call', [toolCall, storedCall(3, 1, { ...failure, turn: '1' }), second(5)], 'inconclusive'],
    ['a slow retry', [first, storedCall(5, 20, failure), second(26)], 'inconclusive'],
    ['a quick retry', [first, storedCall(5, 1, failure), second(7)], 'held'],
    ['a side call that failed during a turn', [first, storedCall(1.5, 1, failure), second(40)], 'held'],
    ['a last side call that failed', [first, storedCall(5, 1, { ...failure, model: 'titles' })], 'held'],
    ['a tool that may have run until the end', [toolCall], 'inconclusive'],
    ['a tool that ended its turn in time', [toolCall, second(5)], 'held'],
  ])('a turn-time of at most 9 s, with %s', (_, calls, status) => {
    expect(grade('turn-time, max: 9s', { ...answered(...calls), endedAt: iso(60) }).status).toBe(status);
  });

  it.each([
    [200, 'inconclusive'],
    [500, 'held'],
  ])('a limit on tokens, after a call that broke off with the status %i, is %s', (status, graded) => {
    expect(grade('tokens, max: 9000', answered(first, storedCall(5, 1, { ...failure, status }))).status).toBe(graded);
  });

  it('counts no replies as a failure only where the model could be read', () => {
    const hidden = [modelCall({ channel: 'connect', inspection: 'off' })];
    expect(grade('model-replies, min: 1', {}, hidden)).toMatchObject({ status: 'inconclusive', measured: null });
  });
});

describe('a step of a scenario', () => {
  const play = (max, result, run = {}) => {
    const text = `criteria: [{ name: Quiet, measure: denied, max: 0 }]\nscenario: [{ name: Up, command: ./up${max} }]`;
    const stepResults = result ? [{ name: 'Up', command: './up', output: '', startedAt: iso(0), ...result }] : [];
    const facts = { criteria: { file: 'c.yaml', text }, stepResults, exitCode: 143, stoppedBy: 'scenario', ...run };
    return record([allowed('a.test')], facts).report().criteria;
  };

  it.each([
    [', max: 15s', { exitCode: 0, durationMs: 14_000 }, { status: 'held', measured: 14_000, unit: 'ms', narrow: true }],
    [', max: 15s', { exitCode: 0, durationMs: 16_000 }, { status: 'failed', measured: 16_000 }],
    [', max: 15s', { exitCode: 1, durationMs: 10 }, { status: 'failed', measured: 1, unit: 'exit-code' }],
    [', max: 15s', { exitCode: null, durationMs: 30_000, cutShort: 'timeout' }, { status: 'failed' }],
    [', max: 15s', { exitCode: null, durationMs: 10, cutShort: 'command-ended' }, { status: 'inconclusive' }],
    ['', { exitCode: 0, durationMs: 99_000 }, { status: 'held' }],
    ['', { exitCode: null, durationMs: 600_000, cutShort: 'timeout' }, { status: 'inconclusive' }],
    ['', undefined, { status: 'inconclusive', explanation: 'The command `./up` was not reached.' }],
  ])('with "%s" and the result %j', (max, result, expected) => {
    expect(play(max, result)).toMatchObject([{ status: 'held' }, expected]);
  });

  it('leaves the measures unproven where the command ended first, even with exit code 0', () => {
    const [quiet] = play('', undefined, { exitCode: 0, stoppedBy: undefined });
    expect([quiet.status, quiet.explanation]).toEqual(['inconclusive', expect.stringContaining('before its scenario')]);
  });
});

describe('the report of a service', () => {
  const report = () => record(SERVICE_TRAFFIC, SERVICE).report();

  it('lists model calls, and reads turn by turn with side calls apart', () => {
    const { modelCalls, turns, tokens } = report();
    expect(modelCalls[0]).toEqual({
      ...{
        host: 'llm.corp.test',
        model: 'scripted',
        status: 200,
        succeeded: true,
        startedAt: iso(12),
        firstByteMs: 300,
      },
      ...{ durationMs: 4000, inputTokens: 1000, outputTokens: 100, tools: ['terminal'], turn: '1' },
    });
    expect(turns).toMatchObject([
      { turn: '1', tools: ['terminal'], modelCalls: 2, hosts: ['docs.corp.test'], firstAt: iso(12), lastAt: iso(26) },
      { turn: '2', tools: [], modelCalls: 1, count: 0 },
    ]);
    expect(tokens).toEqual({ input: 4000, output: 400, repliesWithout: 0 });
    expect(renderText(report())).toMatch(/judge +llm\.corp\.test +side calls +1 /);
  });

  it('draws the install before the first model call, with each start marked', () => {
    const html = renderHtml(report());
    const xOf = (pattern) => Number(pattern.exec(html)[1]);
    expect(xOf(/<text class="span-label" x="([\d.]+)"[^>]*>package install/)).toBeLessThan(
      xOf(/class="mark" d="M([\d.]+)/),
    );
    const lanes = [...html.matchAll(/<text class="lane" y="[\d.]+">([^<]+)/g)].map(([, title]) => title);
    expect(lanes.slice(-7)).toEqual(['steps', 'model calls', 'tool calls', 'agent', 'runtime', 'memory', 'CPU']);
    expect(html.match(/>(Start|Restart)\. First model call, \d+ s/g)).toHaveLength(2);
  });
});
