// What a suggestion keeps of the run's own policy. Traffic cannot show it, and losing it would widen access.
import { stringify } from 'yaml';
import { type ClientEntry, type PolicyDocument, policySchema } from '../../policy/document/schema.ts';
import { parseYaml } from '../../policy/files/yaml-file.ts';

export type CarriedClient = Omit<ClientEntry, 'allow'> & { name: string; tokenWasHidden: boolean };

export interface CarriedOver extends Pick<PolicyDocument, 'deny' | 'catalog' | 'require-client'> {
  clients: CarriedClient[];
  /** Such paths are relative to the policy. */
  namesFiles: boolean;
}

/** The store has only a placeholder for a token that was written out. Copied, that would become the password. */
function carryClient(name: string, { from, token, deny }: ClientEntry): CarriedClient {
  const tokenWasHidden = typeof token === 'string';
  const variable = `PROXY_TOKEN_${name.toUpperCase().replace(/\W/g, '_')}`;
  return { name, from, token: tokenWasHidden ? { env: variable } : token, deny, tokenWasHidden };
}

function namesFile(value: unknown): boolean {
  return typeof value === 'object' && value !== null && ('file' in value || Object.values(value).some(namesFile));
}

export function carryOver(policyText = ''): CarriedOver {
  const policy = parseYaml(policyText, "the run's stored policy", policySchema).value;
  const additions = Object.entries(policy.catalog ?? {}).filter(([, entries]) => entries?.length);
  const kept = {
    deny: policy.deny,
    catalog: additions.length > 0 ? (Object.fromEntries(additions) as PolicyDocument['catalog']) : undefined,
    'require-client': policy['require-client'],
    clients: Object.entries(policy.clients ?? {}).map(([name, entry]) => carryClient(name, entry)),
  };
  return { ...kept, namesFiles: namesFile(kept) };
}

/** Leaves out the keys that say nothing. */
export function yamlLines(fields: Record<string, unknown>): string[] {
  const given = Object.entries(fields).filter(([, value]) => (Array.isArray(value) ? value.length > 0 : value));
  if (given.length === 0) return [];
  return stringify(Object.fromEntries(given), { aliasDuplicateObjects: false, lineWidth: 0 }).trimEnd().split('\n');
}
