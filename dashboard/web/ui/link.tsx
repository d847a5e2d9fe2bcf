import type { ComponentChildren } from 'preact';
import { hrefOf, navigate, type PageRoute } from '../state/route.ts';

interface LinkProps {
  to: PageRoute;
  class?: string;
  'aria-label'?: string;
  'aria-current'?: 'page' | 'true';
  children: ComponentChildren;
}

export function Link({ to, ...anchor }: LinkProps) {
  const follow = (click: MouseEvent) => {
    if (click.metaKey || click.ctrlKey || click.shiftKey || click.altKey) return;
    click.preventDefault();
    navigate(to);
  };
  return <a {...anchor} href={hrefOf(to)} onClick={follow} />;
}
