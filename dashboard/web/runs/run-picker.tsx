import { formatCount } from '../../../core/text/format.ts';
import type { RunInfo } from '../../../report/model/verdict.ts';
import type { Status } from '../../api.ts';
import { inView, navigate } from '../state/route.ts';
import { type Choice, Select } from '../ui/select.tsx';
import { formatTime } from '../ui/text.tsx';

const ALL_RUNS = '';

export function runName({ name, id }: RunInfo): string {
  return name ?? id;
}

interface RunPickerProps {
  label: string;
  chosen: RunInfo;
  status: Status;
  /** A run that may not be chosen. */
  except?: string;
  onChoose(id: string): void;
}

/** Offers the most recent runs, and leads to the Runs view for the rest. */
export function RunPicker({ label, chosen, status: { recent, runCount }, except, onChoose }: RunPickerProps) {
  const runs = recent.some(({ id }) => id === chosen.id) ? recent : [...recent, chosen];
  const choices = runs
    .filter(({ id }) => id !== except)
    .map((run): Choice => [run.id, `${runName(run)} · ${formatTime(run.startedAt, 'day')}`]);
  if (runCount > runs.length) choices.push([ALL_RUNS, `All ${formatCount(runCount)} runs…`]);
  return (
    <Select
      class="run-picker"
      label={label}
      value={chosen.id}
      choices={choices}
      onChoose={(id) => (id === ALL_RUNS ? navigate(inView('runs')) : onChoose(id))}
    />
  );
}
