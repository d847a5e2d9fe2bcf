import { METHODS } from 'node:http';
import { UsageError } from '../../core/errors.ts';
import { type FileLocation, formatPlace, spellingAdvice } from '../files/problem.ts';
import { suffixKind } from '../public-suffix.ts';
import { parsePathPattern } from '../requests/path.ts';
import type { RequestFilter } from '../requests/request-filter.ts';
import { parsePortRange, parseTarget, portsOfScheme } from '../rules/parse-target.ts';
import { formatPattern, formatTarget, isExact, type Pattern } from '../rules/pattern.ts';
import { PRESETS, presetAdvice } from '../rules/presets.ts';
import type { Effect, Rule } from '../rules/rule.ts';
import type { RuleEntry } from './schema.ts';
import { type ListEntry, type Sources, splitEntries } from './sources.ts';

type LongEntry = Exclude<RuleEntry, string>;

interface RuleContext {
  effect: Effect;
  place: FileLocation;
  client?: string;
}

/** One host of an entry. A preset may open only some requests to it. */
interface EntryHost extends ListEntry {
  readonly filter?: RequestFilter;
}

/** A version, an extra or a second name, none of which a registry's URL would ever equal. */
const NOT_A_PACKAGE_NAME = /[^\w.~+*:/@-]|.@|~=/;

/** The rules that one item of `allow` or `deny`, or one `--allow`, stands for. Its mistakes go to `sources`. */
export function readRules(written: RuleEntry, context: RuleContext, sources: Sources): Rule[] {
  const read = () => rulesOfEntry(typeof written === 'string' ? longForm(written) : written, context, sources);
  return sources.attempt(context.place, read) ?? [];
}

function rulesOfEntry(entry: LongEntry, context: RuleContext, sources: Sources): Rule[] {
  const { effect, client } = context;
  const { origin, preset } = entry;
  const listedPorts = entry.ports?.map((port) => parsePortRange(String(port)));
  const ownFilter = filterOf(entry);
  const filters = ownFilter ? [ownFilter] : [];
  if (ownFilter && entry.inspect === false) {
    throw new UsageError(
      '"inspect: false" cannot go with methods, paths, read-only or packages, which need inspection.',
    );
  }
  const inspect = ownFilter ? 'required' : entry.inspect === undefined ? undefined : entry.inspect ? 'on' : 'off';

  const toRule = ({ text, place, filter }: EntryHost): Rule => {
    const target = parseTarget(text);
    const { pattern } = target;
    if (effect === 'allow' && !preset) refuseRegistryWildcard(pattern);
    if (listedPorts && target.ports) {
      throw new UsageError(`${formatTarget(target)} has a port, and so has "ports". Keep one of the two.`);
    }
    // A URL in a block list stands for its host, so a scheme narrows only an allow rule.
    const ports = listedPorts ?? target.ports ?? (effect === 'allow' ? portsOfScheme(text) : undefined);
    return {
      effect,
      pattern,
      ports,
      origin,
      private: entry.private ?? false,
      client,
      filters: filter ? [filter, ...filters] : filters,
      inspect,
      preset,
      place,
      label: `${formatTarget({ pattern, ports })} (${preset ? `preset ${preset}, ` : ''}${formatPlace(place)})`,
    };
  };
  return hostsOf(entry, context, sources).flatMap((host) => sources.attempt(host.place, () => toRule(host)) ?? []);
}

/** `preset:pypi` and `file:hosts.txt` are how a flag names a preset or a list. */
function longForm(text: string): LongEntry {
  refusePresetAsHost(text);
  const [, key, value = ''] = /^(preset|file):(?![\d-]+$)(?:\/\/(?=\/))?(.+)$/i.exec(text.trim()) ?? [];
  if (!key) return { host: text };
  return key.toLowerCase() === 'file' ? { file: value.trim() } : { preset: value.trim().toLowerCase() };
}

/** Taken for a host, `deny: [telegram]` would refuse nothing, and nobody would notice. */
export function refusePresetAsHost(text: string): void {
  const word = text.trim().toLowerCase();
  if (PRESETS.has(word)) {
    throw new UsageError(`"${word}" may be a preset or a host. Write "preset:${word}", or "${word}." for the host.`);
  }
}

function hostsOf(entry: LongEntry, { effect, place }: RuleContext, sources: Sources): EntryHost[] {
  const { host, preset, file } = entry;
  if ([host, preset, file].filter((subject) => subject !== undefined).length !== 1) {
    throw new UsageError('A rule needs exactly one of "host", "preset" and "file". Check the dashes and indentation.');
  }
  if (file !== undefined) return sources.readList(file, place, effect === 'deny');
  if (preset === undefined) return splitEntries(host ?? '').map((text) => ({ text, place }));
  const known = PRESETS.get(preset);
  if (!known) throw new UsageError(`There is no preset "${preset}". ${presetAdvice(preset)}`);
  // Without inspection a shared host cannot be opened in part, and a deny rule has no need to touch it.
  const shared = effect === 'allow' && entry.inspect !== false ? Object.entries(known.reads ?? {}) : [];
  return [
    ...known.hosts.map((text) => ({ text, place })),
    ...shared.map(([text, paths]) => ({
      text,
      place,
      filter: { methods: ['GET', 'HEAD'], paths: paths.map(parsePathPattern) },
    })),
  ];
}

function filterOf({ methods, paths, packages, 'read-only': readOnly }: LongEntry): RequestFilter | undefined {
  if (!methods && !paths && !packages && !readOnly) return undefined;
  return {
    methods: methods?.map(parseMethod),
    paths: paths?.map(parsePathPattern),
    readOnly,
    packages: packages?.map(parsePackageName),
  };
}

/** A misspelt method in a deny rule would refuse nothing, so only those that Node can parse are accepted. */
export function parseMethod(written: string): string {
  const method = written.trim().toUpperCase();
  if (METHODS.includes(method)) return method;
  if (method === '*') throw new UsageError('"*" is not a method. Leave "methods" out to cover them all.');
  const common = ['get', 'head', 'post', 'put', 'patch', 'delete', 'options'];
  const advice = spellingAdvice(method, common).replace(/(?<=[" ])[a-z]+(?=[",.])/g, (name) => name.toUpperCase());
  throw new UsageError(`"${written}" is not an HTTP method. ${advice}`);
}

function parsePackageName(written: string): string {
  const name = written.trim();
  const end = name.search(NOT_A_PACKAGE_NAME);
  if (name && end < 0 && name.split(':').length <= 2) return name;
  const bare = /^@?[\w.+*/-]+(?::[\w.*-]+)?/.exec(name)?.[0];
  throw new UsageError(`"${written}" is not a package name. Write one name with no version${bare ? `: ${bare}` : ''}.`);
}

function refuseRegistryWildcard(pattern: Pattern): void {
  if (pattern.kind === 'range' || isExact(pattern) || suffixKind(pattern.text) !== 'registry') return;
  const example = formatPattern({ ...pattern, text: `example.${pattern.text}` });
  throw new UsageError(
    `"${formatPattern(pattern)}" would allow a public suffix, under which anyone can register a name. ` +
      `Name the domain: "${example}".`,
  );
}
