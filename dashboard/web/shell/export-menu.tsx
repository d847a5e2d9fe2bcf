import { runPath } from '../state/resource.ts';
import { filterOf, route } from '../state/route.ts';
import { Icon } from '../ui/icon.tsx';

export function ExportMenu({ run }: { run: string }) {
  const filter = filterOf(route.value);
  const scope = Object.keys(filter).length > 0 ? 'Those that match the filters' : 'All of this run';
  const exports = [
    ['Report as HTML', 'One file, ready to print or send', runPath(run, 'report.html')],
    ['Report as JSON', 'Verdict, findings and destinations', runPath(run, 'report.json')],
    ['Events as CSV', scope, runPath(run, 'events.csv', filter)],
    ['Events as JSON Lines', scope, runPath(run, 'events.jsonl', filter)],
  ];
  return (
    <>
      <button type="button" class="button" popovertarget="exports">
        <Icon name="download" />
        Export
      </button>
      <div id="exports" class="menu" popover="auto">
        {exports.map(([title, hint, href]) => (
          <a key={title} href={href} download>
            {title}
            <small>{hint}</small>
          </a>
        ))}
        <p>Secrets in command lines are masked as far as they can be recognised.</p>
      </div>
    </>
  );
}
