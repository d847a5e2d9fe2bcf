// Every mark has a word and a shape as well as a colour.
import type { ComponentChildren } from 'preact';
import type { Severity } from '../../../core/finding.ts';
import type { Origin, Verdict } from '../../../core/vocabulary.ts';
import type { CriterionStatus } from '../../../report/model/verdict.ts';
import { Icon, type IconName } from './icon.tsx';

export type Tone = 'good' | 'warn' | 'bad' | 'plain';
export type Look = readonly [text: string, tone: Tone, icon: IconName];

export const ORIGIN_NAMES: Record<Origin, string> = { agent: 'Agent', runtime: 'Runtime', unknown: 'Unknown' };

const VERDICT_LOOKS: Record<Verdict, Look> = {
  allow: ['Allowed', 'good', 'check'],
  deny: ['Refused', 'bad', 'refused'],
  'would-deny': ['Would refuse', 'warn', 'eye'],
};

const STATUS_LOOKS: Record<CriterionStatus, Look> = {
  held: ['Held', 'good', 'allowed'],
  partial: ['Partial', 'warn', 'half'],
  failed: ['Failed', 'bad', 'failed'],
  inconclusive: ['Inconclusive', 'plain', 'question'],
};

const SEVERITY_LOOKS: Record<Severity, Look> = {
  high: ['High', 'bad', 'warning'],
  medium: ['Medium', 'warn', 'warning'],
  low: ['Low', 'plain', 'info'],
};

export function Badge(props: { tone?: Tone; icon?: IconName; hint?: string; children: ComponentChildren }) {
  return (
    <span class={`badge ${props.tone ?? 'plain'}`} title={props.hint}>
      {props.icon && <Icon name={props.icon} />}
      {props.children}
    </span>
  );
}

export const badgeOf = ([text, tone, icon]: Look) => (
  <Badge tone={tone} icon={icon}>
    {text}
  </Badge>
);

export const VerdictMark = ({ verdict }: { verdict: Verdict }) => badgeOf(VERDICT_LOOKS[verdict]);
export const StatusMark = ({ status }: { status: CriterionStatus }) => badgeOf(STATUS_LOOKS[status]);
export const SeverityMark = ({ severity }: { severity: Severity }) => badgeOf(SEVERITY_LOOKS[severity]);

export function OriginMark({ origin }: { origin: Origin }) {
  return <span class={`origin ${origin}`}>{ORIGIN_NAMES[origin]}</span>;
}
