import type { RunFacts } from '../../core/run.ts';
import { Store } from '../../store/store.ts';

export type Service = Pick<RunFacts, 'proxy' | 'authorityFile' | 'placeholders'>;

/** A live `serve` has recorded all that its clients need, so their shell never has to hold the real secrets. */
export function liveService(dataDir: string): Service | undefined {
  const { runs } = new Store(dataDir).list((reader) => reader.run());
  return runs.find(({ kind, state }) => kind === 'serve' && state === 'live');
}
