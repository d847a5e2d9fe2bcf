import { UsageError } from '../../core/errors.ts';
import { type FileLocation, formatPlace, spellingAdvice } from '../files/problem.ts';
import { suffixKind } from '../public-suffix.ts';
import { parsePortRange, parseTarget } from '../rules/parse-target.ts';
import { formatPattern, formatTarget, type Pattern } from '../rules/pattern.ts';
import { PRESETS } from '../rules/presets.ts';
import type { Effect, Rule } from '../rules/rule.ts';
import type { RuleEntry } from './schema.ts';
import type { PlacedTarget, Sources } from './sources.ts';

type LongEntry = Exclude<RuleEntry, string>;

interface RuleContext {
  effect: Effect;
  place: FileLocation;
  client?: string;
}

/** The rules that one item of `allow` or `deny`, or one `--allow`, stands for. Its mistakes go to `sources`. */
export function readRules(written: RuleEntry, context: RuleContext, sources: Sources): Rule[] {
  const { effect, place, client } = context;
  const entry = typeof written === 'string' ? sources.attempt(place, () => longForm(written)) : written;
  if (!entry) return [];
  const { origin, preset } = entry;

  const toRule = (target: PlacedTarget): Rule => {
    const { pattern } = target;
    if (effect === 'allow' && !preset) refuseRegistryWildcard(pattern);
    if (entry.ports && target.ports) {
      throw new UsageError(`${formatTarget(target)} has a port, and so has "ports". Keep one of the two.`);
    }
    const ports = entry.ports?.map((port) => parsePortRange(String(port))) ?? target.ports;
    const text = formatTarget({ pattern, ports });
    const label = `${text} (${preset ? `preset ${preset}, ` : ''}${formatPlace(target.place)})`;
    return {
      effect,
      pattern,
      ports,
      origin,
      private: entry.private ?? false,
      client,
      preset,
      place: target.place,
      label,
    };
  };

  const targets = sources.attempt(place, () => targetsOf(entry, context, sources)) ?? [];
  return targets.flatMap((target) => sources.attempt(target.place, () => toRule(target)) ?? []);
}

/** `preset:pypi` is how a flag names a preset. */
function longForm(text: string): LongEntry {
  // Taken for a host, `deny: [telegram]` would refuse nothing, and nobody would notice.
  const word = text.trim().toLowerCase();
  if (PRESETS.has(word)) {
    throw new UsageError(`"${word}" may be a preset or a host. Write "preset:${word}", or "${word}." for the host.`);
  }
  const preset = /^\s*preset:\s*(\D.*?)\s*$/i.exec(text)?.[1];
  return preset ? { preset: preset.toLowerCase() } : { host: text };
}

function targetsOf(
  { host, preset, file }: LongEntry,
  { effect, place }: RuleContext,
  sources: Sources,
): PlacedTarget[] {
  if ([host, preset, file].filter((subject) => subject !== undefined).length !== 1) {
    throw new UsageError('A rule needs exactly one of "host", "preset" and "file". Check the dashes and indentation.');
  }
  if (file !== undefined) return sources.readList(file, place, effect === 'deny');
  const hosts = preset === undefined ? [host ?? ''] : hostsOfPreset(preset);
  return hosts.map((text) => {
    const { pattern, ports } = parseTarget(text);
    return { pattern, ports, place };
  });
}

function hostsOfPreset(name: string): readonly string[] {
  const preset = PRESETS.get(name);
  if (!preset) throw new UsageError(`There is no preset "${name}". ${spellingAdvice(name, [...PRESETS.keys()])}`);
  return preset.hosts;
}

function refuseRegistryWildcard(pattern: Pattern): void {
  if ((pattern.kind !== 'subdomains' && pattern.kind !== 'domain') || suffixKind(pattern.text) !== 'registry') return;
  const example = formatPattern({ kind: pattern.kind, text: `example.${pattern.text}` });
  throw new UsageError(
    `"${formatPattern(pattern)}" would allow a public suffix, under which anyone can register a name. ` +
      `Name the domain: "${example}".`,
  );
}
