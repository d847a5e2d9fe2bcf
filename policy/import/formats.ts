// Tells other tools' allowlists apart. Loading a policy asks too, when it fails, so this file imports nothing.

export const FORMATS = {
  'sandbox-runtime': 'a settings file of sandbox-runtime or Claude Code',
  smokescreen: 'a Smokescreen ACL',
  'gh-aw-firewall': 'a gh-aw-firewall allowlist',
  squid: 'a Squid configuration',
} as const;
export type ImportFormat = keyof typeof FORMATS;

const SIGNS: [ImportFormat, RegExp][] = [
  ['squid', /^[ \t]*(?:acl[ \t]+\S+[ \t]+\w|http_access[ \t])/im],
  ['sandbox-runtime', /\b(?:allowed|denied)Domains["']?\s*:|WebFetch\(domain:/i],
  ['smokescreen', /\b(?:allowed_domains|global_(?:allow|deny)_list)["']?\s*:/i],
  ['gh-aw-firewall', /\b(?:allow|block)Domains["']?\s*:|^network:(?:.*\n(?=\s))*?.*\b(?:allowed|blocked):/im],
];

/** The tool whose configuration this is. A bare list of hosts does not say. */
export function detectFormat(text: string): ImportFormat | undefined {
  const code = withoutComments(frontMatterOf(text));
  return SIGNS.find(([, sign]) => sign.test(code))?.[0];
}

/** Whether the text is nothing but hosts, with no keys. */
export function isHostList(text: string): boolean {
  const words = withoutComments(text).match(/[^\s,]+/g) ?? [];
  const hosts = words.filter((word) => /^[\w*.|:/^-]+$/.test(word) && /\.[a-z\d]/i.test(word));
  return hosts.length > words.length / 2 && !words.some((word) => word.endsWith(':'));
}

/** What to tell someone who gave this file as a policy, if it is another tool's. */
export function importAdvice(text: string, file: string): string | undefined {
  if (/^(?:allow|deny)\s*:/im.test(text)) return undefined;
  const format = detectFormat(text);
  const command = `outgate import ${file} > imported.yaml`;
  if (format) return `This is ${FORMATS[format]}, not an outgate policy. Convert it: ${command}`;
  if (!isHostList(text)) return undefined;
  return `This is a list of hosts, not a policy. Use it as it is with --allow file:${file}, or convert it: ${command}`;
}

/** A workflow's settings are its front matter. The prompt below them may hold anything. */
export function frontMatterOf(text: string): string {
  return /^---\n[\s\S]*?\n(?=---)/.exec(text)?.[0] ?? text;
}

function withoutComments(text: string): string {
  return text.replace(/(?:^|[ \t])#.*/gm, '');
}
