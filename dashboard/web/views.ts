import type { RunInfo } from '../../report/model/verdict.ts';
import type { Status } from '../api.ts';

export interface ViewProps {
  run: RunInfo;
  status: Status;
}

export const VIEW_TITLES = {
  overview: 'Overview',
  conversation: 'Conversation',
  events: 'Events',
  requests: 'Requests',
  allowed: 'Allowed',
  upstream: 'Upstream',
  runs: 'Runs',
  compare: 'Compare',
};

export type View = keyof typeof VIEW_TITLES;

export function viewNamed(name = ''): View {
  return Object.hasOwn(VIEW_TITLES, name) ? (name as View) : 'overview';
}
