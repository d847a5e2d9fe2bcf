import type { Status } from '../../api.ts';
import { inView } from '../state/route.ts';
import { chooseTheme, theme } from '../state/theme.ts';
import { IconButton } from '../ui/icon.tsx';
import { Link } from '../ui/link.tsx';
import { VIEW_TITLES, type View } from '../views.ts';
import { ExportMenu } from './export-menu.tsx';

export function TopBar({ view, status }: { view: View; status: Status | undefined }) {
  const run = status?.run;
  const otherTheme = theme.value === 'dark' ? 'light' : 'dark';
  return (
    <header class="top-bar">
      <Link class="brand" to={{}}>
        <img src="./icon.svg" alt="" width="24" height="24" />
        outgate
      </Link>
      {status && status.runCount > 0 && (
        <nav aria-label="Views">
          {Object.entries(VIEW_TITLES).map(([name, title]) => (
            <Link
              key={name}
              to={inView(name === 'overview' ? undefined : name)}
              aria-current={name === view ? 'page' : undefined}
            >
              {title}
            </Link>
          ))}
        </nav>
      )}
      <div class="actions">
        {run && <ExportMenu run={run.id} />}
        <IconButton
          icon={otherTheme === 'dark' ? 'moon' : 'sun'}
          label={`Use the ${otherTheme} theme`}
          onClick={() => chooseTheme(otherTheme)}
        />
      </div>
    </header>
  );
}
