import { CATALOG_CATEGORIES, type CatalogEntry } from '../catalog.ts';
import { InvalidFileError } from '../files/problem.ts';
import { parseYaml, type YamlFile } from '../files/yaml-file.ts';
import { importAdvice } from '../import/formats.ts';
import { parseTarget } from '../rules/parse-target.ts';
import { formatPattern } from '../rules/pattern.ts';
import type { Rule } from '../rules/rule.ts';
import type { Contents } from './contents.ts';
import { withoutQuotedTokens, withTokensHidden } from './hidden-tokens.ts';
import { readClients } from './read-clients.ts';
import { readRules } from './read-rules.ts';
import { checkSecretsAreInspected, readSecrets } from './read-secrets.ts';
import { type PolicyDocument, policySchema } from './schema.ts';
import { type Sources, splitEntries } from './sources.ts';

/** What a policy file says. A file of the wrong shape throws; other mistakes go to `sources`. */
export function readDocument(text: string, file: string, sources: Sources, withoutSecrets = false): Contents {
  const yaml = parsePolicyYaml(text, file);
  const { mode = 'enforce', inspect, clients } = yaml.value;
  const rules = [undefined, ...Object.keys(clients ?? {})].flatMap((client) => rulesOf(yaml, client, sources));
  const secrets = readSecrets(yaml, sources, withoutSecrets);
  checkSecretsAreInspected(secrets, rules, sources);
  return {
    mode,
    text: withTokensHidden(yaml),
    inspect,
    rules,
    secrets,
    catalog: catalogOf(yaml, sources),
    clients: readClients(yaml, sources, withoutSecrets),
    requiresClient: yaml.value['require-client'] ?? false,
  };
}

function parsePolicyYaml(text: string, file: string): YamlFile<PolicyDocument> {
  try {
    return parseYaml(text, file, policySchema);
  } catch (error) {
    if (!(error instanceof InvalidFileError)) throw error;
    const advice = importAdvice(text, file);
    throw advice ? new InvalidFileError([{ file, message: advice }]) : withoutQuotedTokens(error, text);
  }
}

function rulesOf(yaml: YamlFile<PolicyDocument>, client: string | undefined, sources: Sources): Rule[] {
  const section = client === undefined ? yaml.value : yaml.value.clients?.[client];
  const path = client === undefined ? [] : ['clients', client];
  return (['allow', 'deny'] as const).flatMap((effect) =>
    (section?.[effect] ?? []).flatMap((entry, index) =>
      readRules(entry, { effect, client, place: yaml.placeOf([...path, effect, index]) }, sources),
    ),
  );
}

function catalogOf(yaml: YamlFile<PolicyDocument>, sources: Sources): CatalogEntry[] {
  return CATALOG_CATEGORIES.flatMap((category) =>
    (yaml.value.catalog?.[category] ?? []).flatMap((entry, index) => {
      const place = yaml.placeOf(['catalog', category, index]);
      const listed =
        typeof entry === 'string'
          ? splitEntries(entry).map((text) => ({ text, place }))
          : (sources.attempt(place, () => sources.readList(entry.file, place, true)) ?? []);
      const targets = listed.flatMap(({ text, place }) => sources.attempt(place, () => parseTarget(text)) ?? []);
      return targets.map(({ pattern, ports }) => ({ pattern, ports, category, operator: formatPattern(pattern) }));
    }),
  );
}
