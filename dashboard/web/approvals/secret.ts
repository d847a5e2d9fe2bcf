// The secret that lets this tab answer questions. A link brings it in its fragment, which is sent to no server.
// It is kept in the tab's session storage: a cookie would also go to the host's other ports, where the agent may listen.
import { signal } from '@preact/signals';
import { storage } from '../state/storage.ts';

const STORAGE_KEY = 'outgate-approval-secret';

export const secret = signal(storage('sessionStorage')?.getItem(STORAGE_KEY) ?? undefined);

export function setSecret(value: string | undefined): void {
  secret.value = value;
  if (value === undefined) storage('sessionStorage')?.removeItem(STORAGE_KEY);
  else storage('sessionStorage')?.setItem(STORAGE_KEY, value);
}

/** The fragment is removed at once, so that a copied address does not hand the secret on. */
function takeFromLink(): void {
  const given = new URLSearchParams(location.hash.slice(1)).get('secret');
  if (!given) return;
  setSecret(given);
  history.replaceState(history.state, '', location.pathname + location.search);
}

takeFromLink();
addEventListener('hashchange', takeFromLink);
