import { signal } from '@preact/signals';

type Theme = 'light' | 'dark';

const STORAGE_KEY = 'outgate-theme';
const prefersDark = matchMedia('(prefers-color-scheme: dark)');
const systemTheme = (): Theme => (prefersDark.matches ? 'dark' : 'light');

/** A browser that blocks site data throws when `localStorage` is read. */
function storage(): Storage | undefined {
  try {
    return localStorage;
  } catch {
    return undefined;
  }
}

export const theme = signal<Theme>('light');

function show(chosen = storage()?.getItem(STORAGE_KEY)): void {
  const shown = chosen === 'light' || chosen === 'dark' ? chosen : systemTheme();
  document.documentElement.dataset.theme = shown;
  theme.value = shown;
}

/** Choosing the system's theme goes back to following the system. */
export function chooseTheme(chosen: Theme): void {
  show(chosen);
  if (chosen === systemTheme()) storage()?.removeItem(STORAGE_KEY);
  else storage()?.setItem(STORAGE_KEY, chosen);
}

prefersDark.addEventListener('change', () => show());
show();
