import { signal } from '@preact/signals';
import { storage } from './storage.ts';

type Theme = 'light' | 'dark';

const STORAGE_KEY = 'outgate-theme';
const prefersDark = matchMedia('(prefers-color-scheme: dark)');
const systemTheme = (): Theme => (prefersDark.matches ? 'dark' : 'light');

export const theme = signal<Theme>('light');

function show(chosen = storage('localStorage')?.getItem(STORAGE_KEY)): void {
  const shown = chosen === 'light' || chosen === 'dark' ? chosen : systemTheme();
  document.documentElement.dataset.theme = shown;
  theme.value = shown;
}

/** Choosing the system's theme goes back to following the system. */
export function chooseTheme(chosen: Theme): void {
  show(chosen);
  if (chosen === systemTheme()) storage('localStorage')?.removeItem(STORAGE_KEY);
  else storage('localStorage')?.setItem(STORAGE_KEY, chosen);
}

prefersDark.addEventListener('change', () => show());
show();
