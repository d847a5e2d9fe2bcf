// What `compare` and `diff` print as JSON.
import type { Finding } from '../../core/finding.ts';
import type { Category, Origin, Verdict } from '../../core/vocabulary.ts';
import type { Report } from './report.ts';
import type { CriterionResult, Judgement, RunInfo, RunVerdict } from './verdict.ts';

export interface ComparedRun extends Judgement, Pick<Report, 'totals' | 'findings' | 'tokens' | 'idleMemoryBytes'> {
  /** The hosts of the runtime's findings. */
  unaskedHosts: string[];
  /** A finding had more hosts than it lists. */
  hasMoreUnaskedHosts: boolean;
}

export interface Comparison {
  runs: ComparedRun[];
}

export interface DestinationChange {
  host: string;
  port: number | null;
  category: Category;
  /** Who tried it in each run, and what was decided; empty where that run did not. */
  before: { origin: Origin; verdict: Verdict; count: number; bytesSent: number }[];
  after: { origin: Origin; verdict: Verdict; count: number; bytesSent: number }[];
}

export interface FindingChange {
  before: Finding;
  after: Finding;
}

export interface CriterionChange {
  name: string;
  /** Null where that run had no criterion of this name. */
  before: CriterionResult | null;
  after: CriterionResult | null;
  /** How the later run's criterion demands less, if it does. `redefined` is another command, measure or scope. */
  weakened: 'removed' | 'loosened' | 'redefined' | null;
  /** It was weakened, or its status is worse. */
  worse: boolean;
}

export interface RunDiff {
  before: RunInfo;
  after: RunInfo;
  verdicts: { before: RunVerdict; after: RunVerdict };
  /** The criteria whose status or definition differs. */
  criteria: CriterionChange[];
  destinations: Record<
    'new' | 'gone' | 'originChanged' | 'nowAllowed' | 'nowRefused' | 'sentMore',
    DestinationChange[]
  >;
  findings: {
    new: Finding[];
    gone: Finding[];
    originChanged: FindingChange[];
    /** `added` names its new packages, hosts or severity. */
    grown: (FindingChange & { added: string[] })[];
  };
  /** Changes within a destination, which only inspected requests show. Each item is a line for people. */
  requests: { nowAllowed: string[]; newPackages: string[]; newSecretUses: string[] };
  /** Each kind of change for the worse, as a sentence. */
  regressions: string[];
  /** There is a regression: `diff` exits 1. */
  foundNew: boolean;
  /** Why the comparison may be incomplete. */
  cautions: string[];
}
