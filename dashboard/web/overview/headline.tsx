import type { RunVerdict } from '../../../report/model/verdict.ts';
import { FilterChips } from '../ui/filter-chips.tsx';
import { StatusMark } from '../ui/marks.tsx';
import { Prose } from '../ui/text.tsx';

export function Headline({ verdict, isNarrowed }: { verdict: RunVerdict; isNarrowed: boolean }) {
  return (
    <section class="headline" aria-label="Verdict">
      <div>
        <h2>{verdict.headline}</h2>
        <Grade verdict={verdict} />
        <div class="actions">
          <FilterChips />
        </div>
      </div>
      <p>
        {isNarrowed && <b>Whole run: </b>}
        <Prose text={verdict.summary} />
      </p>
      <Qualifications verdict={verdict} />
    </section>
  );
}

/** A run's grade is drawn only here, so that it never shows without its caveat. */
export function Grade({ verdict: { status, caveat } }: { verdict: Pick<RunVerdict, 'status' | 'caveat'> }) {
  return (
    <span class="grade">
      {status && <StatusMark status={status} />} {caveat && <span class="caveat">{caveat}</span>}
    </span>
  );
}

export function Qualifications({ verdict: { qualifications } }: { verdict: RunVerdict }) {
  if (qualifications.length === 0) return null;
  return (
    <p class="qualifications">
      <Prose text={qualifications.join(' ')} />
    </p>
  );
}
