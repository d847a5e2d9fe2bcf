import { inventoriesOf } from '../../../report/summary/inventories.ts';
import { RunSummary } from '../../../report/summary/summary.ts';
import { COUNTED, isServerError, LET_THROUGH, spanOf } from '../../../report/summary/traffic.ts';
import type { Filter } from '../../../store/filter.ts';
import type { RunReader } from '../../../store/reader.ts';
import type { RequestsPage, UpstreamProblem } from '../../api.ts';
import type { ParametersOf } from './parameters.ts';

export function requestsPage(reader: RunReader, { limit, ...filter }: ParametersOf<'requests'>): RequestsPage {
  const { requests, omitted } = reader.requests({ ...filter, ...COUNTED }, limit);
  return {
    requests: requests.map((request) => {
      const { lastEvent, firstTime: _first, lastTime: _last, port = null, ...fields } = request;
      return { ...fields, port, event: lastEvent, ...spanOf([request]) };
    }),
    total: requests.length + omitted,
    ...inventoriesOf(reader, filter),
  };
}

/** Besides the failures that outgate met itself, this lists servers that answered 5xx or did not answer at all. */
export function upstreamProblems(reader: RunReader, period: Filter): UpstreamProblem[] {
  const filter = { ...period, ...COUNTED, ...LET_THROUGH, failed: false };
  const serverErrors = reader
    .tally({ by: ['host', 'port', 'origin', 'status'], filter })
    .filter(isServerError)
    .map((row) => ({ ...row, failure: 'server-error' as const }));
  const unanswered = reader
    .tally({ by: ['host', 'port', 'origin'], filter: { ...filter, unanswered: true } })
    .map((row) => ({ ...row, status: undefined, failure: 'no-response' as const }));
  const others = [...serverErrors, ...unanswered].map((row): UpstreamProblem => {
    const { host, port = null, origin, failure, status } = row;
    return { host, port, origin, failure, status, ...spanOf([row]) };
  });
  return [...new RunSummary(reader, period).upstreamFailures, ...others].sort((a, b) => b.count - a.count);
}
