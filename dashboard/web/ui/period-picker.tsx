import { useRef } from 'preact/hooks';
import type { RunInfo } from '../../../report/model/verdict.ts';
import { navigate, route, withFilter } from '../state/route.ts';
import { Icon } from './icon.tsx';

const MINUTE_MS = 60_000;
const PRESET_MINUTES = { 'Last 5 minutes': 5, 'Last hour': 60, 'Last 24 hours': 24 * 60 };

/** A `datetime-local` input holds the reader's own time, with no zone. */
function toInput(at: string | undefined): string {
  const time = new Date(at ?? '');
  if (Number.isNaN(time.getTime())) return '';
  return new Date(time.getTime() - time.getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, -'.000Z'.length);
}

const fromInput = (value: unknown) => (value ? new Date(String(value)).toISOString() : undefined);

export function PeriodPicker({ run }: { run: RunInfo }) {
  const form = useRef<HTMLFormElement>(null);
  const choose = (from: string | undefined, to?: string) => {
    form.current?.hidePopover();
    navigate(withFilter({ run: run.id, from, to }));
  };
  const chooseLast = (minutes: number) => {
    const end = run.endedAt ? Date.parse(run.endedAt) : Date.now();
    choose(new Date(end - minutes * MINUTE_MS).toISOString());
  };
  const submit = (submission: SubmitEvent) => {
    submission.preventDefault();
    const values = new FormData(submission.target as HTMLFormElement);
    choose(fromInput(values.get('from')), fromInput(values.get('to')));
  };
  const field = (name: 'from' | 'to', label: string) => (
    <label key={`${name} ${route.value[name]}`}>
      {label}
      <input type="datetime-local" step="1" name={name} defaultValue={toInput(route.value[name])} />
    </label>
  );
  return (
    <>
      <button type="button" class="button" popovertarget="period">
        <Icon name="clock" />
        Period
      </button>
      <form ref={form} id="period" class="menu period" popover="auto" onSubmit={submit}>
        {Object.entries(PRESET_MINUTES).map(([title, minutes]) => (
          <button key={title} type="button" class="preset" onClick={() => chooseLast(minutes)}>
            {title}
            {run.endedAt && ' of the run'}
          </button>
        ))}
        {field('from', 'From')}
        {field('to', 'Until')}
        <button type="submit" class="button">
          Apply
        </button>
      </form>
    </>
  );
}
