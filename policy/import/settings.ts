// The JSON and YAML settings of sandbox-runtime, Claude Code and gh-aw-firewall, and bare lists of domains.
import { isIP } from 'node:net';
import { z } from 'zod';
import { splitEntries } from '../document/sources.ts';
import type { Path } from '../files/schema-faults.ts';
import { parseYaml, type YamlFile } from '../files/yaml-file.ts';
import { presetCalled } from '../rules/presets.ts';
import type { Effect } from '../rules/rule.ts';
import type { Draft, SourceItem } from './draft.ts';
import { frontMatterOf } from './formats.ts';

export const textList = z.array(z.string()).nullish();

const sandboxNetwork = z.looseObject({
  allowedDomains: textList,
  deniedDomains: textList,
  deniedResolvedAddresses: textList,
});
const sandboxSettings = sandboxNetwork.extend({
  network: sandboxNetwork.nullish(),
  sandbox: z.looseObject({ network: sandboxNetwork.nullish() }).nullish(),
  permissions: z.looseObject({ allow: textList, ask: textList, deny: textList }).nullish(),
});

/** A workflow's front matter has `allowed` and `blocked`, and the firewall's own file the other two. */
const firewallNetwork = z.looseObject({
  allowDomains: textList,
  blockDomains: textList,
  allowed: textList,
  blocked: textList,
});
const firewallSettings = z.looseObject({ network: firewallNetwork, security: z.looseObject({}).nullish() });

const WEB_FETCH = /^WebFetch\(\s*domain:\s*(.*?)\s*\)$/i;
/** A leading dot, Adblock's bars, a scheme, a range, and a `*` that is less than the first label. */
const POLICY_SYNTAX = /^[.|]|\/|^(?!\*\.)[^.]*\*/;
/** A key whose name says that it keeps something out. */
const DENYING_KEY = /(?:den[iy]|block|urls)[\w-]*["']?\s*:/i;

export function importSandboxRuntime(text: string, file: string, draft: Draft): void {
  const yaml = parseYaml(withoutLineComments(text), file, sandboxSettings);
  const { network, sandbox, permissions } = yaml.value;
  const denials: SourceItem[] = [];
  const sections: [Path, z.infer<typeof sandboxNetwork> | null | undefined][] = [
    [[], yaml.value],
    [['network'], network],
    [['sandbox', 'network'], sandbox?.network],
  ];
  for (const [path, section] of sections) {
    const listed = (key: keyof typeof sandboxNetwork.shape) => itemsOf(yaml, [...path, key], section?.[key]);
    for (const item of listed('allowedDomains')) allowPlainDomain(item, draft);
    denials.push(...listed('deniedDomains'), ...listed('deniedResolvedAddresses'));
    const keys = Object.keys(section ?? {}).filter((key) => path.length > 0 || /domains/i.test(key));
    noteOtherKeys(yaml, path, keys, sandboxNetwork, draft);
  }
  // Claude Code adds its WebFetch rules to the sandbox's lists. A policy cannot ask, so `ask` becomes a refusal.
  const fetches = (key: 'allow' | 'ask' | 'deny') =>
    itemsOf(yaml, ['permissions', key], permissions?.[key]).flatMap((item) => {
      const domain = WEB_FETCH.exec(item.text)?.[1];
      const asksAboutAll = key === 'ask' && domain === '*';
      if (domain !== undefined && !asksAboutAll) return { ...item, text: domain };
      if (/^WebFetch\b/i.test(item.text)) draft.skip(key === 'allow' ? 'allow' : 'deny', item, 'It names no domain.');
      return [];
    });
  for (const item of fetches('allow')) draft.add('allow', item, { host: item.text });
  const asked = fetches('ask');
  for (const item of asked) draft.note('narrower', item, 'It was asked about, and is now denied.');

  for (const item of [...denials, ...fetches('deny'), ...asked]) {
    const [everyHost, port] = /^\*(?::(\d+))?$/.exec(item.text.trim()) ?? [];
    if (everyHost) draft.closePorts((open) => port === undefined || open === Number(port), item);
    else draft.add('deny', item, { host: item.text });
  }
  noteDefaultPorts(file, draft);
  if (sandbox || permissions) {
    const advice =
      'These lists were for tools alone. Under outgate, Claude Code itself needs "- preset: anthropic" too.';
    draft.note('note', { text: '', place: { file } }, advice);
  }
}

/** sandbox-runtime and Smokescreen know a host and `*.domain`. Any other entry opens nothing there, and must not here. */
export function allowPlainDomain(item: SourceItem, draft: Draft, client?: string): void {
  if (POLICY_SYNTAX.test(item.text.trim())) {
    draft.note('left out', item, 'The other tool matches no host with it. It knows only a host, and *.domain.');
  } else {
    draft.add('allow', item, { host: item.text, client });
  }
}

export function importFirewallSettings(text: string, file: string, draft: Draft): void {
  const yaml = parseYaml(withoutLineComments(frontMatterOf(text)), file, firewallSettings);
  const { network, security } = yaml.value;
  const listed = (key: keyof typeof firewallNetwork.shape) => itemsOf(yaml, ['network', key], network[key]);
  for (const item of [...listed('allowDomains'), ...listed('allowed')]) addFirewallDomain('allow', item, draft);
  for (const item of [...listed('blockDomains'), ...listed('blocked')]) addFirewallDomain('deny', item, draft);
  noteOtherKeys(yaml, ['network'], Object.keys(network), firewallNetwork, draft);
  noteOtherKeys(
    yaml,
    ['security'],
    Object.keys(security ?? {}).filter((key) => /ports|urls/i.test(key)),
    z.object({}),
    draft,
  );
}

/** In gh-aw-firewall a bare domain includes its subdomains, and `*` reaches across dots. */
export function addFirewallDomain(effect: Effect, item: SourceItem, draft: Draft): void {
  const [, scheme = '', domain = ''] = /^(https?:\/\/)?\.?(.*?)\/?$/is.exec(item.text.trim()) ?? [];
  if (/^[\w-]+$/.test(domain)) {
    const preset = presetCalled(domain.toLowerCase());
    const nearest = preset ? `The nearest here is "preset: ${preset}".` : 'List its hosts, with their ports.';
    draft.skip(effect, item, `It stands for a set of hosts that the other tool defines. ${nearest}`);
    return;
  }
  const isExact = domain.includes('*') || isIP(domain.replace(/:\d+$/, '')) !== 0;
  // A scheme limits a denial too, which it does not in a policy.
  const port = scheme && !/:\d+$/.test(domain) ? `:${/s/i.test(scheme) ? 443 : 80}` : '';
  draft.add(effect, item, { host: `${isExact ? '' : '.'}${domain}${port}` });
  const added = draft.entries.at(-1);
  if (added?.item === item && added.rule.pattern.kind === 'label') {
    draft.note(
      effect === 'deny' ? 'wider' : 'narrower',
      item,
      'Here * stays within the first label. There it covered dots too.',
    );
  }
}

/** The entries of a list with one domain per line, or several with commas between them. */
export function itemsOfList(text: string, file: string): SourceItem[] {
  return text.split('\n').flatMap((line, index) => {
    const entry = line.replace(/#.*/, '').trim();
    const parts = entry.split(',').flatMap((part) => (part.trim() ? splitEntries(part.trim()) : []));
    return parts.map((text) => ({ text, place: { file, line: index + 1 } }));
  });
}

export function itemsOf(yaml: YamlFile<unknown>, path: Path, list: readonly string[] | null | undefined): SourceItem[] {
  return (list ?? []).map((text, index) => ({ text, place: yaml.placeOf([...path, index]) }));
}

/** Names the keys that are not read. One that sounds like a denial, or holds one that does, may have kept something out. */
export function noteOtherKeys(
  yaml: YamlFile<unknown>,
  path: Path,
  keys: string[],
  known: z.ZodObject,
  draft: Draft,
): void {
  for (const key of keys.filter((key) => !Object.hasOwn(known.shape, key))) {
    const item = { text: key, place: yaml.placeOf([...path, key]) };
    const value = yaml.text.slice(...(yaml.spanOf([...path, key]) ?? [0, 0]));
    draft.skip(DENYING_KEY.test(`${key}: ${value}`) ? 'deny' : 'allow', item, 'A policy has no such key.');
  }
}

export function noteDefaultPorts(file: string, draft: Draft): void {
  if (!draft.entries.some(({ effect, rule }) => effect === 'allow' && !rule.ports)) return;
  const message = 'A host with no port is open on 80 and 443 only, not on every port. Add others as HOST:22.';
  draft.note('narrower', { text: '', place: { file } }, message);
}

/** People put `//` comments into JSON settings. The lines stay, so that their numbers hold. */
function withoutLineComments(text: string): string {
  return text.replace(/(?<=^|[\s,])\/\/[^"\n]*$|^[ \t]*\/\/.*/gm, '');
}
