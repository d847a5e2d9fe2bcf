// Numbers and lists as every view words them. Browsers import this file.

export const formatCount = (value: number): string => String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',');

const rounded = (value: number): string => (value >= 100 ? formatCount(value) : String(Number(value.toPrecision(3))));

export const formatPercent = (value: number): string => `${rounded(value)}%`;

export function plural(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

/** In decimal units, as a criterion's `200MB` is. */
export function formatBytes(bytes: number): string {
  const units = ['B', 'kB', 'MB', 'GB', 'TB'];
  const power = Math.min(units.length - 1, Math.max(0, Math.floor(Math.log10(Number(bytes.toPrecision(3))) / 3)));
  return `${rounded(bytes / 1000 ** power)} ${units[power]}`;
}

export function formatDuration(ms: number): string {
  if (Math.round(ms) < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${rounded(ms / 1000)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.round(ms / 60_000);
  const [large, small] =
    seconds < 3600
      ? [`${Math.floor(seconds / 60)} min`, `${seconds % 60} s`]
      : [`${formatCount(Math.floor(minutes / 60))} h`, `${minutes % 60} min`];
  return small.startsWith('0 ') ? large : `${large} ${small}`;
}

/** "a, b and c", or "a, b, c and 4 more". */
export function formatList(items: readonly string[], most = items.length): string {
  const shown = items.length > most ? [...items.slice(0, most), `${formatCount(items.length - most)} more`] : items;
  return shown.length < 2 ? shown.join('') : `${shown.slice(0, -1).join(', ')} and ${shown.at(-1)}`;
}

export function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}
