import type { ComponentChildren } from 'preact';
import { go, hrefOf, type Place } from '../state/route.ts';

interface LinkProps {
  to: Place;
  class?: string;
  'aria-label'?: string;
  'aria-current'?: 'page' | 'true';
  children: ComponentChildren;
}

export function Link({ to, ...anchor }: LinkProps) {
  const follow = (click: MouseEvent) => {
    if (click.metaKey || click.ctrlKey || click.shiftKey || click.altKey) return;
    click.preventDefault();
    go(to);
  };
  return <a {...anchor} href={hrefOf(to)} onClick={follow} />;
}
