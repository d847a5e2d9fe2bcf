import type { FileLocation } from './files/problem.ts';
import type { RuleTarget } from './rules/pattern.ts';

export const SECRET_POSITIONS = ['header', 'path', 'query'] as const;
export type SecretPosition = (typeof SECRET_POSITIONS)[number];

/** A credential that outgate holds, and puts in place of its placeholder in requests to these hosts. */
export interface Secret {
  /** The variable in which the command finds the placeholder. */
  readonly name: string;
  /** Empty where the policy was loaded `withoutSecrets`. */
  readonly value: string;
  /** A host with no port stands for every port. */
  readonly hosts: readonly RuleTarget[];
  readonly in: readonly SecretPosition[];
  /** The absolute path of the file that holds the value, if it does not come from a variable. */
  readonly file: string | undefined;
  readonly place: FileLocation;
}
