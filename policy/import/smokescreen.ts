// A Smokescreen ACL. It tries a service's own domains first, then the global deny list, then the global allow list.
import { z } from 'zod';
import type { Path } from '../files/schema-faults.ts';
import { parseYaml } from '../files/yaml-file.ts';
import { type Draft, overlapsOf, type SourceItem } from './draft.ts';
import { allowPlainDomain, itemsOf, noteDefaultPorts, noteOtherKeys, textList } from './settings.ts';

const service = z.looseObject({
  name: z.coerce.string().optional(),
  project: z.unknown().optional(),
  action: z.string().nullish(),
  allowed_domains: textList,
});
const acl = z.looseObject({
  version: z.unknown().optional(),
  services: z.array(service).nullish(),
  default: service.nullish(),
  global_allow_list: textList,
  global_deny_list: textList,
});

export function importSmokescreen(text: string, file: string, draft: Draft): void {
  const yaml = parseYaml(text, file, acl);
  const { default: fallback, global_allow_list, global_deny_list } = yaml.value;
  const services = yaml.value.services ?? [];
  noteOtherKeys(yaml, [], Object.keys(yaml.value), acl, draft);

  const allow = (item: SourceItem, client?: string) => {
    if (/^[^:]+:\d+$/.test(item.text)) draft.note('left out', item, 'Smokescreen matches no host with a port.');
    else allowPlainDomain(item, draft, client);
  };
  const addService = (rule: z.infer<typeof service>, path: Path, client: string | undefined) => {
    for (const item of itemsOf(yaml, [...path, 'allowed_domains'], rule.allowed_domains)) allow(item, client);
    noteOtherKeys(yaml, path, Object.keys(rule), service, draft);
    if (rule.action && rule.action.toLowerCase() !== 'enforce') {
      const item = { text: `action: ${rule.action}`, place: yaml.placeOf([...path, 'action']) };
      draft.note(
        'narrower',
        item,
        'Unlisted hosts got through, and are now refused. "mode: observe" does that for all clients.',
      );
    }
  };
  for (const [index, rule] of services.entries()) {
    const client = freeName(rule.name ?? 'service', draft);
    const name = { text: rule.name ?? '', place: yaml.placeOf(['services', index]) };
    if (client !== rule.name) draft.note('note', name, `This service is the client ${client}.`);
    draft.clients.set(client, `token: { env: ${variableFor(client)} }`);
    addService(rule, ['services', index], client);
  }
  // Shared rules would reach every service, so beside services the default rule needs a client of its own.
  const unnamed = fallback && services.length > 0 ? freeName('default', draft) : undefined;
  if (unnamed) draft.clients.set(unnamed, 'from: [127.0.0.1] # programs on this machine that send no token');
  if (fallback) addService(fallback, ['default'], unnamed);
  draft.requiresClient = !fallback && services.length > 0;
  const own = [...draft.entries];

  for (const item of itemsOf(yaml, ['global_allow_list'], global_allow_list)) allow(item);
  const global = draft.entries.slice(own.length);
  for (const item of itemsOf(yaml, ['global_deny_list'], global_deny_list))
    draft.add('deny', item, { host: item.text });
  const denials = draft.entries.slice(own.length + global.length);

  const limitedBy = overlapsOf(denials, global);
  for (const [denial, overruling] of overlapsOf(denials, own)) {
    if (overruling.length === 0) continue;
    if (limitedBy.get(denial)?.length) {
      for (const { item } of new Set(overruling))
        draft.note('narrower', item, `It won over the denial of ${denial.item.text}, and no longer does.`);
    } else {
      draft.entries = draft.entries.filter((entry) => entry !== denial);
      draft.note(
        'note',
        denial.item,
        'It needs no rule: a service that lists it won over it, and nothing else allows it.',
      );
    }
  }
  noteDefaultPorts(file, draft);
  if (services.length > 0) {
    const advice =
      'Each service is a named client, known by a proxy password and not by a certificate. Set the variables below.';
    draft.note('note', { text: '', place: { file } }, advice);
  }
}

/** A name that a policy accepts, and whose variable no other client has. */
function freeName(wanted: string, draft: Draft): string {
  const base =
    wanted
      .normalize('NFD')
      .replace(/\p{M}/gu, '')
      .replace(/[^\w.-]+/g, '-')
      .replace(/^\W+/, '')
      .slice(0, 56) || 'service';
  const taken = new Set([...draft.clients.keys()].map(variableFor));
  let name = base;
  for (let count = 2; taken.has(variableFor(name)); count++) name = `${base}-${count}`;
  return name;
}

function variableFor(client: string): string {
  return `PROXY_TOKEN_${client.toUpperCase().replace(/\W/g, '_')}`;
}
