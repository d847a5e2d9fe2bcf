import { connected } from '../state/resource.ts';
import { Notice } from '../ui/card.tsx';
import { Link } from '../ui/link.tsx';
import { Prose } from '../ui/text.tsx';

export function ConnectionNotice() {
  return (
    <div role="alert" class="connection">
      {!connected.value && (
        <Notice tone="warn">outgate is not answering, so what you see may be out of date. Reconnecting…</Notice>
      )}
    </div>
  );
}

export function RunProblem({ problem }: { problem: string }) {
  return (
    <Notice tone="warn">
      <Prose text={problem} /> <Link to={{ view: 'runs' }}>See all runs</Link>
    </Notice>
  );
}
