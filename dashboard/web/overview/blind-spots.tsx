import { useState } from 'preact/hooks';
import type { Report } from '../../../report/model/report.ts';
import type { RunInfo } from '../../../report/model/verdict.ts';
import { runPath, useResource } from '../state/resource.ts';
import { Loading } from '../ui/card.tsx';
import { Icon } from '../ui/icon.tsx';
import { Prose } from '../ui/text.tsx';

/** The list needs the whole report, so it loads only when it is opened. */
export function BlindSpots({ run }: { run: RunInfo }) {
  const [isOpen, setOpen] = useState(false);
  const { data: report, error } = useResource<Report>(isOpen ? runPath(run.id, 'report') : undefined);
  return (
    <details class="card blind-spots" onToggle={(toggle) => setOpen(toggle.currentTarget.open)}>
      <summary>
        What this run could not see
        <Icon name="down" />
      </summary>
      {isOpen && !report && <Loading error={error} />}
      <ul>
        {report?.blindSpots.map(({ text }) => (
          <li key={text}>
            <Prose text={text} />
          </li>
        ))}
      </ul>
    </details>
  );
}
