import { formatCount, formatDuration, formatList, plural } from '../../../core/text/format.ts';
import type { ReportedModelCall, TokenCounts } from '../../../report/model/conversation.ts';
import { distinct } from '../../../report/summary/traffic.ts';
import type { ConversationPage, ToolTraffic, TurnTraffic } from '../../api.ts';
import { runPath, useResource } from '../state/resource.ts';
import { inView } from '../state/route.ts';
import { Card, Empty, Loading, Notice } from '../ui/card.tsx';
import { Link } from '../ui/link.tsx';
import { Badge } from '../ui/marks.tsx';
import { currentPage, Pager } from '../ui/pager.tsx';
import { Prose, Time } from '../ui/text.tsx';
import type { ViewProps } from '../views.ts';
import { TrafficList } from './traffic-list.tsx';

const PAGE_SIZE = 10;

export function ConversationView({ run }: ViewProps) {
  const path = runPath(run.id, 'conversation', { skip: (currentPage() - 1) * PAGE_SIZE, limit: PAGE_SIZE });
  const { data: page, error } = useResource<ConversationPage>(path, run.state === 'live');
  if (!page) return <Loading error={error} />;
  const { turns, total, modelCalls, tokens, callsDropped } = page;
  const hint = [plural(total, 'turn'), modelCalls > 0 && plural(modelCalls, 'model call'), formatTokens(tokens)];
  return (
    <>
      {callsDropped > 0 && (
        <Notice tone="warn">The store could not keep {plural(callsDropped, 'call')}, so some are missing here.</Notice>
      )}
      <Card title="Conversation" hint={hint.filter(Boolean).join(' · ')}>
        {total + modelCalls === 0 && (
          <Empty icon="info" title="No conversation was read">
            <Prose text="Turns and tool calls come from the model's own traffic, where outgate can inspect it, or from `outgate hook`." />
          </Empty>
        )}
        {turns.map((turn, index) => (
          <TurnItem key={`${index} ${turn.turn?.firstAt}`} {...turn} />
        ))}
        <Pager total={total} size={PAGE_SIZE} back="Earlier" forward="Later" />
      </Card>
    </>
  );
}

function formatTokens(tokens: TokenCounts | null): string | undefined {
  if (!tokens) return undefined;
  return `${tokens.repliesWithout > 0 ? 'at least ' : ''}${plural(tokens.input + tokens.output, 'token')}`;
}

function titleOf({ turn, restartedAt }: TurnTraffic): string {
  if (!turn) return restartedAt ? 'After a restart' : 'Before the first turn';
  return turn.turn === null ? 'Tool calls with no turn' : `Turn ${turn.turn}`;
}

function TurnItem(entry: TurnTraffic) {
  const { turn, restartedAt, modelCalls, tools, meanwhile, eventsNotListed } = entry;
  const [title, startedAt] = [titleOf(entry), turn?.firstAt ?? restartedAt];
  const sideCalls = modelCalls.filter((call) => call.turn === null);
  const failed = modelCalls.filter((call) => call.turn !== null && !call.succeeded);
  const facts = turn && [
    turn.session && `session ${turn.session}`,
    turn.modelCalls > 0 && plural(turn.modelCalls, 'model call'),
    formatList(distinct(modelCalls.map((call) => (call.turn === turn.turn ? call.model : null)))),
    formatTokens(turn.tokens),
  ];
  return (
    <article class="turn" aria-label={title}>
      <header>
        <h3>{title}</h3>
        {startedAt && <Time at={startedAt} />}
        <span class="quiet">{facts?.filter(Boolean).join(' · ')}</span>
        <FailedCalls calls={failed} />
      </header>
      <div class="tools">
        <h4>Tool calls</h4>
        {tools.length === 0 && <p class="aside">None.</p>}
        {tools.map((tool, index) => (
          <ToolItem key={index} {...tool} isAllTied={eventsNotListed === 0 && tools.every(({ call }) => call)} />
        ))}
        {eventsNotListed > 0 && (
          <p class="aside">
            Not shown: {plural(eventsNotListed, 'event')}.{' '}
            <Link to={inView('events', { turn: turn?.turn ?? undefined, from: undefined, to: undefined })}>
              See this turn's events
            </Link>
          </p>
        )}
      </div>
      <div class="meanwhile">
        <h4>Meanwhile, outside any tool call</h4>
        {meanwhile.length === 0 && <p class="aside">No traffic.</p>}
        <TrafficList lines={meanwhile} showsOrigin />
        {sideCalls.length > 0 && (
          <p class="aside">
            {plural(sideCalls.length, 'model call')} outside a turn, such as for a title or a judge:{' '}
            {formatList(distinct(sideCalls.map(({ model, host }) => (model ? `${model} at ${host}` : host))))}.{' '}
            <FailedCalls calls={sideCalls.filter(({ succeeded }) => !succeeded)} />
          </p>
        )}
      </div>
    </article>
  );
}

function FailedCalls({ calls }: { calls: ReportedModelCall[] }) {
  if (calls.length === 0) return null;
  const statuses = distinct(calls.map(({ status }) => String(status ?? 'no response')));
  return (
    <Badge tone="warn" icon="warning">
      {formatCount(calls.length)} failed ({formatList(statuses, 2)})
    </Badge>
  );
}

function ToolItem({ name, call, traffic, isAllTied }: ToolTraffic & { isAllTied: boolean }) {
  const duration = call && (call.durationMs === null ? 'no result returned' : formatDuration(call.durationMs));
  return (
    <div class="tool-call">
      <p>
        <code>{name}</code>{' '}
        <span class="quiet">
          {[duration, isAllTied && traffic.length === 0 && 'no traffic'].filter(Boolean).join(' · ')}
        </span>
      </p>
      <TrafficList lines={traffic} />
    </div>
  );
}
