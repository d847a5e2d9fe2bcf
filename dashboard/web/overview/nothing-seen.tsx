import type { RunInfo } from '../../../report/model/verdict.ts';
import type { Status } from '../../api.ts';
import { runName } from '../runs/run-picker.tsx';
import { Link } from '../ui/link.tsx';
import { Snippet } from '../ui/snippet.tsx';
import { Prose, Time } from '../ui/text.tsx';

const DEFAULT_PROXY_URL = 'http://127.0.0.1:3128';

function situation(run: RunInfo | undefined): [title: string, meaning: string] {
  if (!run) return ['No runs yet', 'This store is empty. Each `outgate run` or `outgate serve` adds one.'];
  if (run.eventsDropped > 0) return ['Nothing stored', 'Traffic came through outgate, but its events were lost.'];
  const title = run.state === 'live' ? 'Nothing seen yet' : 'Nothing seen';
  const cause = run.isolated ? 'The command has not used the network.' : 'The agent may be going around it.';
  return [title, `No traffic has reached outgate, which is not the same as nothing refused. ${cause}`];
}

export function NothingSeen({ status: { run, previous, proxyUrl } }: { status: Status }) {
  const [title, meaning] = situation(run);
  const proxy = proxyUrl ?? DEFAULT_PROXY_URL;
  return (
    <section class="card nothing-seen" aria-label={title}>
      <h2>{title}</h2>
      <p>
        <Prose text={meaning} />
      </p>
      {previous && (
        <p>
          Each start of outgate begins a new run. Earlier traffic is in{' '}
          <Link to={{ run: previous.id }}>the run before, {runName(previous)}</Link>, of{' '}
          <Time at={previous.startedAt} />.
        </p>
      )}
      <h3>Point an agent at the proxy</h3>
      <p>
        <Prose text={`${proxyUrl ? 'Set' : 'Start `outgate serve`, set'} these for the agent, and restart it.`} />
      </p>
      <Snippet
        what="the proxy variables"
        text={`export HTTPS_PROXY=${proxy}\nexport HTTP_PROXY=$HTTPS_PROXY\nexport https_proxy=$HTTPS_PROXY http_proxy=$HTTPS_PROXY`}
      />
      <h3>Or give it no other way out</h3>
      <p>On Linux, the sandbox also catches clients that ignore the proxy.</p>
      <Snippet what="the sandbox command" text="outgate run -- your-agent" />
      <h3>Or look at an example first</h3>
      <Snippet what="the demo command" text="outgate demo" />
    </section>
  );
}
