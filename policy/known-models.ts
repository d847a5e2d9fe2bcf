import { isIP } from 'node:net';
import { isLoopback } from '../core/endpoint.ts';
import { builtInEntries, type CatalogEntry } from './catalog.ts';
import { matchesGlob } from './glob.ts';
import { isLocalhost } from './host.ts';
import { HostIndex } from './rules/host-index.ts';
import { coversPort, formatPattern, hostIn, isExact } from './rules/pattern.ts';
import { portsOf, type Rule } from './rules/rule.ts';

export type NamedModels = 'none' | 'remote' | 'local';

/** Of the model hosts that a policy adds, or allows from the catalogue: `local` if any is on this machine. */
export function namedModels(additions: readonly CatalogEntry[], rules: readonly Rule[]): NamedModels {
  const named = [...additions.filter(isModel), ...allowingKnownModels(rules)];
  if (named.length === 0) return 'none';
  return named.some(({ pattern }) => isOnThisMachine(formatPattern(pattern))) ? 'local' : 'remote';
}

function isModel({ category }: CatalogEntry): boolean {
  return category === 'model';
}

function isOnThisMachine(host: string): boolean {
  return isLocalhost(host) || host === '[::1]' || (isIP(host) !== 0 && isLoopback(host));
}

/** Either may be the wider: a rule for `.openai.com`, or the catalogue's `*.openai.azure.com`. */
function allowingKnownModels(rules: readonly Rule[]): Rule[] {
  const models = builtInEntries().filter(isModel);
  const byHost = new HostIndex<CatalogEntry>();
  const byParent = new Set<string>();
  for (const model of models) {
    byHost.add(model.pattern, model);
    const labels = formatPattern(model.pattern).split('.');
    for (const index of labels.keys()) byParent.add(labels.slice(index + 1).join('.'));
  }
  return rules.filter((rule) => {
    const { pattern, effect } = rule;
    if (effect === 'deny' || pattern.kind === 'range') return false;
    if (pattern.kind === 'label')
      return (
        models.some((model) => matchesGlob(formatPattern(pattern), formatPattern(model.pattern))) ||
        byHost.find({ kind: 'name', text: formatPattern(pattern) }).length > 0
      );
    if (!isExact(pattern) && byParent.has(pattern.text)) return true;
    const known = byHost.find(hostIn(pattern));
    return known.some(({ ports }) => !ports || ports.some(({ first }) => coversPort(portsOf(rule), first)));
  });
}
