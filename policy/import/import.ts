import { UsageError } from '../../core/errors.ts';
import { readText } from '../files/text-file.ts';
import { Draft, type ImportNote, type SourceItem } from './draft.ts';
import { detectFormat, FORMATS, type ImportFormat, isHostList } from './formats.ts';
import {
  addFirewallDomain,
  importFirewallSettings,
  importSandboxRuntime,
  itemsOfList,
  noteDefaultPorts,
} from './settings.ts';
import { importSmokescreen } from './smokescreen.ts';
import { addSquidDomain, importSquid } from './squid.ts';

export interface ImportedPolicy {
  readonly text: string;
  /** Every way in which the policy differs from the file. The text has them too, as comments. */
  readonly notes: readonly ImportNote[];
}

const IMPORTERS: Record<ImportFormat, (text: string, file: string, draft: Draft) => void> = {
  'sandbox-runtime': importSandboxRuntime,
  smokescreen: importSmokescreen,
  'gh-aw-firewall': importFirewallSettings,
  squid: importSquid,
};

/** Makes a policy from another tool's allowlist. Throws a `UsageError` for a file that is none. */
export function importPolicy(file: string, from?: ImportFormat): ImportedPolicy {
  const text = readText(file);
  const detected = detectFormat(text);
  if (from && detected && from !== detected) throw new UsageError(`${file} is ${FORMATS[detected]}. Leave --from out.`);
  const draft = new Draft();
  let origin: string;
  if (detected) {
    IMPORTERS[detected](text, file, draft);
    origin = FORMATS[detected];
  } else if (isHostList(text)) {
    origin = importList(itemsOfList(text, file), file, from, draft);
  } else {
    const known = Object.values(FORMATS).join('; ');
    const isPolicy = /^(?:allow|deny)\s*:/im.test(text);
    throw new UsageError(
      isPolicy ? `${file} is an outgate policy already.` : `${file} holds no allowlist that import knows: ${known}.`,
    );
  }
  draft.notes.sort(
    (a, b) => Number(b.change === 'wider') - Number(a.change === 'wider') || (a.place.line ?? 0) - (b.place.line ?? 0),
  );
  return { text: draft.render(file, origin), notes: draft.notes };
}

/** A bare domain includes its subdomains in gh-aw-firewall, and nowhere else. Returns what the list was read as. */
function importList(items: SourceItem[], file: string, from: ImportFormat | undefined, draft: Draft): string {
  const whole = { text: '', place: { file } };
  const hasDots = items.some(({ text }) => text.startsWith('.'));
  const hasFirewallSyntax = items.some(
    ({ text, place }, index) => /\*|:\/\//.test(text) || place.line === items[index - 1]?.place.line,
  );
  const format = from ?? (hasDots === hasFirewallSyntax ? undefined : hasDots ? 'squid' : 'gh-aw-firewall');
  if (format === 'gh-aw-firewall') {
    for (const item of items) addFirewallDomain('allow', item, draft);
    const message =
      'As in gh-aw-firewall, each bare domain includes its subdomains. If the list is not from there, pass --from sandbox-runtime.';
    if (!from) draft.note('wider', whole, message);
    return FORMATS[format];
  }
  for (const item of items) {
    if (format === 'squid') addSquidDomain('allow', item, draft);
    else draft.add('allow', item, { host: item.text });
  }
  const adblock = items.find(({ text }) => text.startsWith('||'));
  if (adblock) {
    draft.note(
      'wider',
      adblock,
      'Block lists have this form, and these hosts are now allowed. To refuse them, list the file under "deny".',
    );
  }
  noteDefaultPorts(file, draft);
  if (!format) {
    draft.note(
      'note',
      whole,
      'Each bare name is that host alone. For a gh-aw-firewall list, whose names include their subdomains, pass --from gh-aw-firewall.',
    );
  }
  return format === 'squid' ? 'a Squid dstdomain list' : 'a list of hosts';
}
