import { mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { errorMessage } from '../../core/errors.ts';
import type { Run, Totals } from '../../core/run.ts';
import { echoes, fetchThrough, lookUp, openTunnel, RCODE, statusOf } from './clients.ts';
import { ServeProcess, spawnOutgate } from './serve-process.ts';
import { LOOPBACK, Upstreams } from './upstreams.ts';
import { eventually } from './waiting.ts';

/** What no scenario may exceed, and what a container that runs outgate should be given. */
const PEAK_MEGABYTES = 400;

export interface Check {
  claim: string;
  holds: boolean;
  measured?: string;
}

/** Puts one `outgate serve` under strain. Whatever it does, the harness's audit follows. */
export type Scenario = (harness: Harness) => Promise<void>;

export type StoredRun = Run & { totals: Totals; file: string; stored: number };

/** A real `outgate serve` with every default on, its upstreams, and the checks that have been made on it. */
export class Harness {
  readonly checks: Check[] = [];
  readonly upstreams = new Upstreams();
  readonly data: string;
  /** Goes before every outgate command. */
  wrapper: string[] = [];
  readonly #isQuick: boolean;
  readonly #folder = mkdtempSync(join(tmpdir(), 'outgate-endurance-'));
  readonly #cleanUps: (() => unknown)[] = [];
  #outgate: ServeProcess | undefined;
  #names = 0;

  private constructor(isQuick: boolean) {
    this.#isQuick = isQuick;
    this.data = join(this.#folder, 'data');
    mkdirSync(this.data);
  }

  static async run(scenario: Scenario, isQuick: boolean): Promise<Check[]> {
    const harness = new Harness(isQuick);
    try {
      await harness.upstreams.start();
      harness.finally(() => harness.upstreams.close());
      harness.writePolicy(harness.upstreams.policy());
      await scenario(harness);
      await harness.#audit();
    } catch (error) {
      harness.check(
        'the scenario runs to its end',
        false,
        `${errorMessage(error)} ${harness.#outgate?.messages.slice(-2000) ?? ''}`,
      );
    } finally {
      for (const cleanUp of harness.#cleanUps.reverse()) await cleanUp();
      rmSync(harness.#folder, { recursive: true, force: true });
    }
    return harness.checks;
  }

  get outgate(): ServeProcess {
    if (!this.#outgate) throw new Error('outgate has not been started');
    return this.#outgate;
  }

  scale<Amount>(full: Amount, quick: Amount): Amount {
    return this.#isQuick ? quick : full;
  }

  check(claim: string, holds: boolean, measured?: string): void {
    this.checks.push({ claim, holds, measured });
  }

  finally(cleanUp: () => unknown): void {
    this.#cleanUps.push(cleanUp);
  }

  writePolicy(text: string): void {
    writeFileSync(join(this.#folder, 'next.yaml'), text);
    renameSync(join(this.#folder, 'next.yaml'), join(this.#folder, 'outgate.yaml'));
  }

  /** Resolves once it listens, has made its run's file, and has loaded what it loads on first use. */
  async start(...flags: string[]): Promise<ServeProcess> {
    const upstream = `${LOOPBACK}:${this.upstreams.ports.resolver}`;
    const args = ['--policy', join(this.#folder, 'outgate.yaml'), '--data', this.data, '--upstream-dns', upstream];
    const outgate = new ServeProcess(this.wrapper, [...args, ...flags]);
    this.#outgate = outgate;
    this.finally(() => outgate.stop('SIGKILL'));
    await outgate.ready();
    if (!(await this.allows())) throw new Error('allowed traffic does not flow even at rest');
    await this.settle();
    return outgate;
  }

  /** A name under the allowed domain that no cache holds. */
  freshName(): string {
    return `n${this.#names++}.allowed.test`;
  }

  /** Whether a tunnel, a plain request and a DNS query all work. */
  async allows(): Promise<boolean> {
    const { proxy, dns } = this.outgate.ports;
    const { socket, status } = await openTunnel(proxy, `${this.freshName()}:${this.upstreams.ports.echo}`);
    const isRelayed = status === 200 && (await echoes(socket));
    socket.destroy();
    const isFetched = (await fetchThrough(proxy, `http://allowed.test:${this.upstreams.ports.web}/`)) === 200;
    return isRelayed && isFetched && (await lookUp(dns, 1, () => this.freshName()))[RCODE.answered] === 1;
  }

  /** Whether each way toward the trap gets a refusal. */
  async refuses(): Promise<boolean> {
    const { proxy, dns } = this.outgate.ports;
    const targets = ['unlisted.test', 'allowed.test', LOOPBACK].map((host) => `${host}:${this.upstreams.ports.trap}`);
    const statuses = await Promise.all(
      targets.flatMap((target) => [statusOf(proxy, target), fetchThrough(proxy, `http://${target}/`)]),
    );
    return (
      statuses.every((status) => status === 403) && (await lookUp(dns, 1, () => 'unlisted.test'))[RCODE.refused] === 1
    );
  }

  async checkEnforcement(when: string): Promise<void> {
    this.check(
      `allowed traffic flows and the rest is refused ${when}`,
      (await this.allows()) && (await this.refuses()),
    );
  }

  async checkWarned(what: string, pattern: RegExp): Promise<void> {
    const isTold = await eventually(() => pattern.test(this.outgate.messages));
    this.check(`the operator is told ${what}`, isTold, isTold ? undefined : this.outgate.messages.slice(-1000));
  }

  /** Sends distinct refused names to the resolver, and returns how many refusals came back. */
  async flood(names: number, padding = ''): Promise<number> {
    const parent = `${padding}flood${this.#names++}.test`;
    const byCode = await lookUp(this.outgate.ports.dns, names, (index) => `${index.toString(36)}.${parent}`);
    return byCode[RCODE.refused] ?? 0;
  }

  /** Waits until every decision so far is in the store or counted as lost. */
  async settle(): Promise<StoredRun> {
    let run: StoredRun | undefined;
    const isSettled = await eventually(async () => {
      run = await this.storedRun();
      return (
        run !== undefined && run.stored + run.eventsDropped === (await this.outgate.metric('outgate_decisions_total'))
      );
    });
    if (!run || !isSettled) throw new Error('the store did not catch up');
    return run;
  }

  /** As `outgate runs` tells it. */
  async storedRun(id = this.outgate.run): Promise<StoredRun | undefined> {
    for await (const run of this.#jsonLines<StoredRun>('runs')) {
      const counts = Object.values(run.totals).flatMap((byVerdict) => Object.values(byVerdict));
      if (run.id === id) return { ...run, stored: counts.reduce((sum, count) => sum + count, 0) };
    }
    return undefined;
  }

  /** The decisions behind the single events that `outgate events` prints. */
  async countEvents(id = this.outgate.run): Promise<number> {
    let decisions = 0;
    for await (const { count } of this.#jsonLines<{ count: number }>('events', '--run', id)) decisions += count;
    return decisions;
  }

  #jsonLines<Line>(...args: string[]): AsyncGenerator<Line> {
    const child = spawnOutgate(this.wrapper, [...args, '--json', '--data', this.data]);
    return (async function* () {
      for await (const line of createInterface(child.stdout)) yield JSON.parse(line) as Line;
    })();
  }

  /** What must hold at the end of every scenario. */
  async #audit(): Promise<void> {
    const { outgate } = this;
    await this.checkEnforcement('afterwards');
    this.check(
      'nothing unlisted arrived anywhere, not even as a DNS query',
      this.upstreams.leaks === 0,
      `${this.upstreams.leaks} arrivals`,
    );
    const peak = outgate.megabytes('VmHWM');
    this.check(`memory stays under ${PEAK_MEGABYTES} MB`, peak < PEAK_MEGABYTES, `${peak} MB at the peak`);
    await this.settle();
    const made = await outgate.metric('outgate_decisions_total');
    const lost = await outgate.metric('outgate_events_dropped_total');
    this.check(
      'SIGTERM ends it in order, with no internal error',
      (await outgate.stop('SIGTERM')) === 0 && !/internal error/.test(outgate.messages),
    );
    const [run, listed] = [await this.storedRun(), await this.countEvents()];
    const isWhole = run?.state === 'ended' && run.eventsDropped === lost && run.stored === listed + run.eventsTrimmed;
    const measured = `${made} made, ${run?.stored} stored, ${run?.eventsDropped} lost`;
    this.check('decisions made equal events stored plus events lost', isWhole && made === run.stored + lost, measured);
  }
}
