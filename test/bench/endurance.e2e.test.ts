import { describe, expect, it } from 'vitest';
import { Harness } from '../../bench/endurance/harness.ts';
import { SCENARIOS } from '../../bench/endurance/scenarios.ts';
import { needs } from '../support/needs.ts';

describe.runIf(needs('lab'))('endurance, in its quick form', () => {
  it.each(Object.entries(SCENARIOS))('%s', { timeout: 180_000 }, async (_name, scenario) => {
    const checks = await Harness.run(scenario, true);
    expect(checks.filter(({ holds }) => !holds)).toEqual([]);
    expect(checks.at(-1).claim).toBe('decisions made equal events stored plus events lost');
  });
});
