import { connected } from '../state/resource.ts';
import { Notice } from '../ui/card.tsx';
import { Link } from '../ui/link.tsx';
import { Prose } from '../ui/text.tsx';

export function Alerts({ policyError }: { policyError: string | undefined }) {
  return (
    <div role="alert" class="alerts">
      {!connected.value && (
        <Notice tone="warn">outgate is not answering, so what you see may be out of date. Reconnecting…</Notice>
      )}
      {policyError && <PolicyError message={policyError} />}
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

export function PolicyError({ message }: { message: string }) {
  return (
    <Notice tone="bad">
      <b>The policy edit was rejected.</b> The last good policy stays in force.
      <samp>{message}</samp>
    </Notice>
  );
}
