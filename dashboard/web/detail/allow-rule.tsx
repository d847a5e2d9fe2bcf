import type { ComponentChildren } from 'preact';
import type { EventDetail, RuleChoices } from '../../api.ts';
import { PolicyError } from '../shell/notices.tsx';
import { Notice } from '../ui/card.tsx';
import { Snippet } from '../ui/snippet.tsx';
import { Prose } from '../ui/text.tsx';

const CHOICE_LABELS: Record<keyof RuleChoices, string> = {
  anyRequest: 'Allow any request to this port, not only this one',
  private: 'The name has a private address, on my own network',
};

interface AllowRuleProps {
  advice: NonNullable<EventDetail['advice']>;
  policyError: string | undefined;
  /** The advice is for earlier choices, and must not be copied. */
  isStale: boolean;
  chosen: RuleChoices;
  onChoose(choices: RuleChoices): void;
  /** The control that chooses among the attempts of a refusal. */
  children?: ComponentChildren;
}

export function AllowRule({ advice, policyError, isStale, chosen, onChoose, children }: AllowRuleProps) {
  if (advice.kind === 'warning') {
    return (
      <section>
        <h3>No rule to copy</h3>
        {children}
        <Notice tone="bad">
          <Prose text={advice.text} />
        </Notice>
      </section>
    );
  }
  const offered = (Object.keys(CHOICE_LABELS) as (keyof RuleChoices)[]).filter((name) => name in advice.choices);
  return (
    <section>
      <h3>To allow it</h3>
      {children}
      {offered.map((name) => (
        <label key={name} class="choice">
          <input
            type="checkbox"
            checked={chosen[name] ?? advice.choices[name]}
            onChange={(change) => onChoose({ ...chosen, [name]: change.currentTarget.checked })}
          />
          {CHOICE_LABELS[name]}
        </label>
      ))}
      <Snippet text={advice.command} what="the command" disabled={isStale} />
      <p>
        {advice.needsStartFolder && 'Run it in the folder where outgate was started. '}
        Or paste this into the policy <Prose text={advice.position} />
        {advice.where !== 'allow' && (
          <>
            , as part of <code>{advice.where}</code>
          </>
        )}
        .
      </p>
      <Snippet text={advice.yaml} what="the rule" disabled={isStale} />
      <p class="aside">
        {advice.appliesAtOnce
          ? 'The rule applies as soon as the policy file changes.'
          : 'The rule applies from the next run.'}
      </p>
      {advice.caution && (
        <Notice tone="warn">
          <Prose text={advice.caution} />
        </Notice>
      )}
      {policyError && <PolicyError message={policyError} />}
    </section>
  );
}
