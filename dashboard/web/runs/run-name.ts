import type { RunInfo } from '../../../report/model.ts';
import type { Choice } from '../ui/select.tsx';
import { formatTime } from '../ui/text.tsx';

export function runName({ name, id }: RunInfo): string {
  return name ?? id;
}

export function runChoices(runs: readonly RunInfo[]): Choice[] {
  return runs.map((run) => [run.id, `${runName(run)} · ${formatTime(run.startedAt, 'day')}`]);
}
