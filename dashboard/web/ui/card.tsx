import type { ComponentChildren } from 'preact';
import { useId } from 'preact/hooks';
import { formatCount } from '../../../core/text/format.ts';
import { Icon, type IconName } from './icon.tsx';
import type { Tone } from './marks.tsx';
import { Prose } from './text.tsx';

interface CardProps {
  title: string;
  count?: number;
  hint?: string;
  actions?: ComponentChildren;
  class?: string;
  children: ComponentChildren;
}

export function Card({ title, count, hint, actions, class: name = '', children }: CardProps) {
  const id = useId();
  return (
    <section class={`card ${name}`} aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {count !== undefined && <span class="counter">{formatCount(count)}</span>}
        {hint && <p class="hint">{hint}</p>}
        {actions && <div class="actions">{actions}</div>}
      </header>
      {children}
    </section>
  );
}

export function Empty(props: { icon: IconName; tone?: Tone; title: string; children?: ComponentChildren }) {
  return (
    <div class={`empty ${props.tone ?? 'plain'}`}>
      <Icon name={props.icon} />
      <strong>{props.title}</strong>
      {props.children && <p>{props.children}</p>}
    </div>
  );
}

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }) {
  return (
    <div class={`notice ${tone}`}>
      <Icon name={tone === 'plain' ? 'info' : 'warning'} />
      <p>{children}</p>
    </div>
  );
}

/** Stands in for a response that has not come, or shows the error that came instead. */
export function Loading({ error }: { error: string | undefined }) {
  return (
    <div role="status">
      {error ? (
        <Notice tone="bad">
          <Prose text={error} />
        </Notice>
      ) : (
        <p class="loading">Loading…</p>
      )}
    </div>
  );
}
