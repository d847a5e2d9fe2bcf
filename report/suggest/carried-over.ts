// What a suggestion keeps of the run's own policy. Traffic cannot show it, and losing it would widen access.
import { basename } from 'node:path';
import { stringify } from 'yaml';
import { HIDDEN } from '../../policy/document/hidden-tokens.ts';
import { type ClientEntry, type PolicyDocument, policySchema, type RuleEntry } from '../../policy/document/schema.ts';
import { parseYaml } from '../../policy/files/yaml-file.ts';
import { parseHost } from '../../policy/host.ts';
import { parsePolicy } from '../../policy/parse.ts';
import type { TrafficRow } from '../summary/traffic.ts';

/** A rule of host, ports and origin alone would admit more than a rule with one of these did, or break its client. */
const REQUEST_KEYS = ['methods', 'paths', 'read-only', 'packages', 'inspect'] as const;

/** An allow rule that is kept as it was written, wherever it covers some of the run's traffic. */
export interface RequestRule {
  entry: RuleEntry;
  covers(row: TrafficRow): boolean;
}

export type CarriedClient = Omit<ClientEntry, 'allow'> & {
  name: string;
  tokenWasHidden: boolean;
  requestRules: RequestRule[];
};

export interface CarriedOver
  extends Pick<PolicyDocument, 'deny' | 'catalog' | 'inspect' | 'secrets' | 'require-client'> {
  requestRules: RequestRule[];
  clients: CarriedClient[];
  /** Whether any kept entry names a file, whose path is relative to the policy. */
  namesFiles: boolean;
  /** Whether an allow rule's path held a token, which the store does not keep. */
  lacksToken: boolean;
}

function requestRulesIn(allow: PolicyDocument['allow']): RequestRule[] {
  return (allow ?? []).flatMap((entry): RequestRule[] => {
    if (typeof entry === 'string' || !REQUEST_KEYS.some((key) => entry[key] !== undefined)) return [];
    const { file } = entry;
    // The list may be gone by now, but an event's rule names the file that it came from.
    if (file !== undefined) return [{ entry, covers: ({ rule = '' }) => rule.includes(`${basename(file)}:`) }];
    const policy = parsePolicy(stringify({ allow: [entry] }));
    const covers = ({ host: name, port = 0, origin, channel }: TrafficRow): boolean => {
      const host = parseHost(name);
      if (channel === 'dns') return policy.decideLookup(name).verdict === 'allow';
      return host !== undefined && policy.decide({ host, port, origin }).verdict === 'allow';
    };
    return [{ entry, covers }];
  });
}

/** With a placeholder in its path a deny rule would refuse nothing, so it comes to cover any token there. */
function withAnyToken(deny: PolicyDocument['deny']): PolicyDocument['deny'] {
  return deny?.map((entry) =>
    typeof entry === 'string' || !entry.paths
      ? entry
      : { ...entry, paths: entry.paths.map((path) => path.replaceAll(HIDDEN, '*')) },
  );
}

const hasHiddenPath = ({ entry }: RequestRule) => typeof entry !== 'string' && String(entry.paths).includes(HIDDEN);

/** The store has only a placeholder for a token that was written out. Copied, that would become the password. */
function carryClient(name: string, { from, token, allow, deny }: ClientEntry): CarriedClient {
  const tokenWasHidden = typeof token === 'string';
  const variable = `PROXY_TOKEN_${name.toUpperCase().replace(/\W/g, '_')}`;
  return {
    name,
    from,
    token: tokenWasHidden ? { env: variable } : token,
    deny: withAnyToken(deny),
    tokenWasHidden,
    requestRules: requestRulesIn(allow),
  };
}

function namesFile(value: unknown): boolean {
  return typeof value === 'object' && value !== null && ('file' in value || Object.values(value).some(namesFile));
}

export function carryOver(policyText = ''): CarriedOver {
  const policy = parseYaml(policyText, "the run's stored policy", policySchema).value;
  const additions = Object.entries(policy.catalog ?? {}).filter(([, entries]) => entries?.length);
  const kept = {
    deny: withAnyToken(policy.deny),
    inspect: policy.inspect,
    secrets: policy.secrets,
    requestRules: requestRulesIn(policy.allow),
    catalog: additions.length > 0 ? (Object.fromEntries(additions) as PolicyDocument['catalog']) : undefined,
    'require-client': policy['require-client'],
    clients: Object.entries(policy.clients ?? {}).map(([name, entry]) => carryClient(name, entry)),
  };
  const lacksToken = [kept, ...kept.clients].some(({ requestRules }) => requestRules.some(hasHiddenPath));
  return { ...kept, namesFiles: namesFile(kept), lacksToken };
}

/** Keys whose value is missing or an empty list are left out. */
export function yamlLines(content: Record<string, unknown> | unknown[]): string[] {
  const given = Object.entries(content).filter(([, value]) => [value ?? []].flat().length > 0);
  if (given.length === 0) return [];
  const value = Array.isArray(content) ? content : Object.fromEntries(given);
  return stringify(value, { aliasDuplicateObjects: false, lineWidth: 0 }).trimEnd().split('\n');
}
