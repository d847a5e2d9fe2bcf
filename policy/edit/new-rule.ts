// An allow rule that is about to be added, as YAML and as a command. Its hosts and paths may come from an event, which
// the agent wrote, so every value is quoted for where it is going.

import { formatAuthority } from '../../core/endpoint.ts';
import { MASK, RECORDED_CHARACTERS } from '../../core/text/mask-path.ts';
import { printableJson } from '../../core/text/printable.ts';
import { shellWord } from '../../core/text/shell-word.ts';
import { applySplices } from '../../core/text/splice.ts';
import type { KnownOrigin } from '../../core/vocabulary.ts';
import { planInsertion } from './insertion.ts';

export interface NewRule {
  /** A rule in its short form, which may be `preset:NAME` or `file:PATH`. */
  readonly host: string;
  readonly ports?: readonly (number | string)[];
  readonly origin?: KnownOrigin;
  /** The named client in whose list it goes. */
  readonly client?: string;
  readonly private?: boolean;
  readonly inspect?: boolean;
  readonly methods?: readonly string[];
  readonly paths?: readonly string[];
  readonly readOnly?: boolean;
  readonly packages?: readonly string[];
  readonly note?: string;
}

export interface RuleDescription {
  /** For a POSIX shell. */
  readonly command: string;
  /** What to paste into the policy, indented as the policy is. */
  readonly yaml: string;
  /** The list that it belongs in: `allow` or `clients.NAME.allow`. */
  readonly where: string;
  /** Where to paste `yaml`, such as "below line 12". */
  readonly position: string;
}

/** Text that YAML reads as that text, in a block and in brackets alike. */
const PLAIN_SCALAR = /^(?!(?:null|true|false|\.inf|\.nan)$|\.\d)(?:[a-z/.]|\d+\.\d+\.)[\w./*:%@+-]*(?<!:)$/i;
/** In a webhook's path one mask stands for several segments. */
const MASKED_SEGMENTS =
  /(?<=\/(?:services|workflows|triggers|hooks\/catch)\/)\*$|(?<=\/(?:webhooks|interactions)\/)\*(?=\/|$)/gi;

/** `policyText` is the policy as a run stores it. Without it, the YAML is indented as `init` writes a policy. */
export function describeRule(
  rule: NewRule,
  { policyPath, policyText = 'allow:\n' }: { policyPath?: string; policyText?: string } = {},
): RuleDescription {
  const where = rule.client === undefined ? 'allow' : `clients.${rule.client}.allow`;
  const command = allowCommand(rule, policyPath);
  const item = formatItem(rule);
  const splices = planInsertion(policyText, rule.client, item) ?? [];
  const [first] = splices;
  if (!first) return { command, yaml: `- ${item}`, where, position: `in the list ${where}` };
  const line = policyText.slice(0, first.start).split('\n').length;
  if (first.text.startsWith('\n')) return { command, yaml: first.text.slice(1), where, position: `below line ${line}` };
  // Within brackets there is no line to add, so the changed line is given whole.
  const lines = applySplices(policyText, splices).split('\n');
  const added = lines.length - policyText.split('\n').length;
  const changed = lines.slice(line - 1, line + added).join('\n');
  if (!/token/i.test(changed)) return { command, yaml: changed, where, position: `in place of line ${line}` };
  // The stored policy has its tokens masked, so pasting this line would make the mask the client's token.
  const before = policyText.slice(0, first.start).trimEnd().split(/\s/).at(-1);
  const kept = /token/i.test(policyText.slice(0, first.start).split(/[{,[]/).at(-1) ?? '')
    ? 'the token'
    : `\`${before}\``;
  return { command, yaml: first.text, where, position: `in line ${line}, right after ${kept}` };
}

/** The rule as one item of a list, on one line: in its short form where that says it all. */
export function formatItem(rule: NewRule): string {
  const entry = entryOf(rule);
  if (typeof entry === 'string') return formatScalar(entry);
  const format = (value: unknown) =>
    Array.isArray(value) ? `[${value.map(formatScalar).join(', ')}]` : formatScalar(value);
  return `{ ${Object.entries(entry)
    .map(([key, value]) => `${key}: ${format(value)}`)
    .join(', ')} }`;
}

/** The rule with the keys that a policy has for it. */
export function entryOf(rule: NewRule): string | Record<string, unknown> {
  const { host, ports, origin, inspect, methods, paths, packages, note } = withPortInHost(rule);
  const [, subject = 'host', name = host] = /^(preset|file):(?![\d-]+$)(.+)$/i.exec(host) ?? [];
  const keys = {
    ports,
    origin,
    private: rule.private || undefined,
    inspect,
    methods,
    paths,
    'read-only': rule.readOnly || undefined,
    packages,
    note,
  };
  const set = Object.entries(keys).filter(([, value]) => value !== undefined);
  return set.length === 0 && subject === 'host'
    ? host
    : { [subject.toLowerCase()]: name.trim(), ...Object.fromEntries(set) };
}

export function formatScalar(value: unknown): string {
  return typeof value === 'string' && PLAIN_SCALAR.test(value) ? value : printableJson(value);
}

/** The pattern for the path of an event and no other, except that what was masked or cut off may be anything. */
export function literalPath(seen: string): string {
  const isCut = seen.length >= RECORDED_CHARACTERS;
  const kept = isCut ? seen.slice(0, seen.lastIndexOf('/') + 1) : seen;
  const escaped = kept
    .split(MASK)
    .map((part) =>
      part.replace(
        /[*{},\s\x80-\xff]/g,
        (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`,
      ),
    )
    .join('*')
    .replace(/\*+/g, '*')
    .replace(MASKED_SEGMENTS, '**');
  return isCut ? `${escaped}**` : escaped;
}

function allowCommand(rule: NewRule, policyPath: string | undefined): string {
  const { host, ports, origin, client, methods, paths, packages, note } = withPortInHost(rule);
  const values = {
    port: ports,
    origin,
    client,
    method: methods,
    path: paths,
    package: packages,
    note,
    policy: policyPath,
  };
  const switches = {
    private: rule.private,
    'read-only': rule.readOnly,
    inspect: rule.inspect,
    'no-inspect': rule.inspect === false,
  };
  const flags = [
    ...Object.entries(values).flatMap(([name, value]) =>
      [value ?? []].flat().flatMap((one) => [`--${name}`, String(one)]),
    ),
    ...Object.entries(switches).flatMap(([name, isOn]) => (isOn ? `--${name}` : [])),
  ];
  // A host name may start with a dash, and must not be taken for a flag.
  const words = host.startsWith('-') ? [...flags, '--', host] : [host, ...flags];
  return ['outgate', 'allow', ...words].map(shellWord).join(' ');
}

/** A single port is written after the host, which keeps most rules in their short form. */
function withPortInHost(rule: NewRule): NewRule {
  const [port, ...others] = rule.ports ?? [];
  const isBare = /^[\w.*-]+$|^[\da-f]*:[\da-f]*:[\da-f:]*$/i.test(rule.host);
  if (typeof port !== 'number' || others.length > 0 || !isBare) return rule;
  return { ...rule, host: formatAuthority(rule.host, port), ports: undefined };
}
