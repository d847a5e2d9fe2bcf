// How a rate is measured: in short rounds that the subjects take in turn.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Figure, median } from '../figure.ts';
import type { Load } from './loads.ts';
import { SUBJECT_CORE } from './network.ts';
import type { Subject } from './subjects.ts';

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 9);
const ROUND_SECONDS = 1;
const WARM_UP_SECONDS = Math.min(6, ROUNDS);
/** A round in which a hypervisor took more than this share of the time is run again, a few times at most. */
const MOST_STOLEN = 0.03;
const MOST_TRIES = 5;
/** outgate's last write to its store must not fall into the next subject's round. */
const STORE_FLUSH_MS = 600;

interface Round {
  rate: number;
  /** How much of its core the subject used. Well under all of it, the load was the limit. */
  busy: number;
  stolen: number;
}

type Result = Round & { name: string };

function ticksOf(core: string): { idle: number; stolen: number; all: number } {
  const line = new RegExp(`^cpu${core} +(.*)`, 'm').exec(readFileSync('/proc/stat', 'utf8'))?.[1] ?? '';
  const ticks = line.split(' ').slice(0, 8).map(Number);
  const [, , , idle = 0, waiting = 0, , , stolen = 0] = ticks;
  return { idle: idle + waiting, stolen, all: ticks.reduce((sum, part) => sum + part, 0) };
}

/** Returns the way to learn how a core, or with '' the machine, has spent its time since. */
function meter(core: string): (part: 'idle' | 'stolen') => number {
  const before = ticksOf(core);
  return (part) => {
    const after = ticksOf(core);
    return (after[part] - before[part]) / (after.all - before.all);
  };
}

async function calmRound(load: Load, { name, port }: Subject): Promise<Round> {
  let calmest: Round | undefined;
  for (let tries = 0; !calmest || (calmest.stolen > MOST_STOLEN && tries < MOST_TRIES); tries++) {
    const [core, machine] = [meter(SUBJECT_CORE), meter('')];
    const round = { rate: await load(port, ROUND_SECONDS), busy: 1 - core('idle'), stolen: machine('stolen') };
    if (name.startsWith('outgate')) await sleep(STORE_FLUSH_MS);
    if (!calmest || round.stolen < calmest.stolen) calmest = round;
  }
  return calmest;
}

/** Round by round in turn, so that a noisy moment costs every subject alike. */
export async function interleave(load: Load, subjects: Subject[]): Promise<Result[]> {
  const records = subjects.map((subject) => ({ subject, rounds: [] as Round[] }));
  for (const { port } of subjects) await load(port, WARM_UP_SECONDS);
  for (let round = 0; round < ROUNDS; round++) {
    for (const { subject, rounds } of records) rounds.push(await calmRound(load, subject));
  }
  return records.map(({ subject, rounds }) => {
    const middle = (part: keyof Round) => median(rounds.map((round) => round[part]));
    if (middle('rate') === 0) throw new Error(`${subject.name} has stopped answering`);
    return { name: subject.name, rate: middle('rate'), busy: middle('busy'), stolen: middle('stolen') };
  });
}

/** The first result over the second. */
export function ratio(name: string, results: (Result | undefined)[], atLeast?: number): Figure {
  const [ours, peer] = results;
  if (!ours || !peer) throw new Error(`${name} has nothing to compare`);
  const detail = results
    .flatMap((result) => result ?? [])
    .map(
      ({ name, rate, busy }) =>
        `${name} ${rate.toLocaleString('en', { maximumSignificantDigits: 3 })} (${Math.round(busy * 100)}%)`,
    )
    .join(', ');
  return {
    name,
    value: ours.rate / peer.rate,
    unit: `× ${peer.name}`,
    target: atLeast ? { atLeast } : undefined,
    detail: Math.max(ours.stolen, peer.stolen) > MOST_STOLEN ? `${detail}; **the machine was disturbed**` : detail,
  };
}
