// A finding is a summary of bounded size. Grading has to know what that summary may have left out.
import type { Finding } from '../../core/finding.ts';
import type { Category } from '../../core/vocabulary.ts';
import { OTHERS } from '../../findings/detector.ts';
import { MAX_LISTED } from '../../findings/event-group.ts';
import { CATALOG_CATEGORIES } from '../../policy/catalog.ts';
import type { RunReader } from '../../store/reader.ts';
import { distinct } from '../summary/traffic.ts';

export interface FindingEvidence extends Pick<Finding, 'kind' | 'origin' | 'hosts'> {
  categories: Category[];
  /** It may concern any host besides those that it lists. */
  isCutShort: boolean;
  /** It stands for an unknown number of findings. */
  isShared: boolean;
}

export function findingEvidenceOf(reader: RunReader): FindingEvidence[] {
  const findings = reader.findings();
  const known =
    findings.length > 0 ? reader.tally({ by: ['host', 'category'], filter: { category: CATALOG_CATEGORIES } }) : [];
  const categoriesOf = (host: string): Category[] => {
    const categories = known.filter((row) => row.host === host).map(({ category }) => category);
    return categories.length > 0 ? categories : ['other'];
  };
  return findings.map(({ key, kind, origin, hosts }) => {
    const isShared = key.endsWith(`/${OTHERS}`);
    return {
      kind,
      origin,
      hosts,
      categories: distinct(hosts.flatMap(categoriesOf)),
      isCutShort: isShared || hosts.length >= MAX_LISTED,
      isShared,
    };
  });
}
