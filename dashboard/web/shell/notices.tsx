import { printable } from '../../../core/text/printable.ts';
import type { RunList } from '../../api.ts';
import { connected } from '../state/resource.ts';
import { useCell } from '../state/signal.ts';
import { Notice } from '../ui/card.tsx';
import { Link } from '../ui/link.tsx';

export function ConnectionNotice() {
  return (
    <div role="alert" class="connection">
      {!useCell(connected) && (
        <Notice tone="warn">outgate is not answering, so what you see may be out of date. Reconnecting…</Notice>
      )}
    </div>
  );
}

export function NoSuchRun({ wanted }: { wanted: string }) {
  return (
    <Notice tone="warn">
      This store has no run <code>{printable(wanted)}</code>. <Link to={{}}>Open the latest run</Link>
    </Notice>
  );
}

export function StoreNotices({ list: { runs, unreadable, liveRun } }: { list: RunList }) {
  const isUnstored = liveRun !== null && !runs.some(({ id }) => id === liveRun);
  const texts = isUnstored
    ? ['The live run is not in the store. If it stays so, the log says why.', ...unreadable]
    : unreadable;
  return texts.map((text) => (
    <Notice key={text} tone="warn">
      {text}
    </Notice>
  ));
}
