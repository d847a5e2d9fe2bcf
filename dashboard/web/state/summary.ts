import type { RunInfo, Summary } from '../../../report/model.ts';
import { type Resource, runPath, useResource } from './resource.ts';
import { usePlace } from './route.ts';

/** The traffic of a run within the chosen time. */
export function useSummary(run: RunInfo, wanted = true): Resource<Summary> {
  const { from, to } = usePlace();
  return useResource(wanted ? runPath(run.id, 'summary', { from, to }) : undefined, run.state === 'live');
}
