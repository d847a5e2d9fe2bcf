import { pathToFileURL } from 'node:url';
import type { Profile, Unasked } from '../attribution/profiles/profile.ts';
import { packageFile } from '../core/package-file.ts';
import { printable } from '../core/text/printable.ts';
import { builtInCatalog } from '../policy/catalog.ts';
import { parseHost } from '../policy/host.ts';
import { PRESETS } from '../policy/rules/presets.ts';
import { yamlHost } from '../report/hosts.ts';

const COMMENT_WIDTH = 100;

const MODEL_EXAMPLES = `  # The model. Uncomment yours.
  # - preset: anthropic
  # - preset: openai
  # - host: llm.corp.example         # on your own network; name it under catalog too
  #   ports: [8000]
  #   private: true                  # may resolve to a private address`;

const OTHER_EXAMPLES = `  # - api.example.com                # ports 80 and 443
  # - "*.example.com"                # subdomains at any depth, not example.com itself
  # - .example.com                   # example.com and its subdomains
  # - git.example.com:22
  # - localhost:11434
  # - preset: pypi
  #   origin: agent                  # the agent's tools may install; the runtime may not
  #   packages: [boto3, "types-*"]   # and only these
  # - preset: github
  #   read-only: true                # clone, but never push
  # - host: tickets.example.org
  #   methods: [GET]
  #   paths: [/v1/items/**]`;

/** A policy that allows what the runtime needs and no more, with all else as comments. */
export function starterPolicy(profile: Profile | undefined): string {
  const allow = [
    ...(profile?.needs.length ? [needsOf(profile)] : []),
    ...(profile && needsModelHost(profile) ? [] : [MODEL_EXAMPLES]),
    OTHER_EXAMPLES,
    ...(profile?.unasked.length ? [unaskedOf(profile)] : []),
  ];
  return `# yaml-language-server: $schema=${pathToFileURL(packageFile('policy.schema.json'))}
#
# What the agent may reach. Order never matters: a deny rule wins, then an allow rule, and all else
# is refused. Check this file with "outgate lint", and try it with "outgate explain HOST" or a URL.
#
${wrapComment(`Presets: ${[...PRESETS.keys()].join(', ')}.`)}

mode: enforce                        # observe lets unlisted destinations through, and records them

allow:
${allow.join('\n\n')}

deny:
  # - uploads.example.com            # every port

secrets:                             # the agent gets a placeholder, and only these hosts the real value
  # GITHUB_TOKEN: { hosts: [github.com, api.github.com] }

catalog:                             # says what a host is; allows nothing
  model:                             # the first answer from a model marks the end of start-up
    # - llm.corp.example
`;
}

function needsModelHost({ needs }: Profile): boolean {
  return needs.some(({ host, optional }) => {
    const parsed = parseHost(host);
    return !optional && parsed && builtInCatalog().find(parsed)?.category === 'model';
  });
}

function needsOf({ title, needs }: Profile): string {
  const lines = needs.map(({ host, note, optional }) => {
    const rule = `${optional ? '# ' : ''}- ${yamlHost(host)}`;
    return note ? `${rule.padEnd(34)} # ${printable(note)}` : rule;
  });
  return indented([`# What ${printable(title)} needs.`, ...lines]);
}

function unaskedOf({ title, unasked }: Profile): string {
  const heading = `# What ${printable(title)} does unasked. Turn it off, or it is refused and reported.`;
  return indented([heading, ...unasked.flatMap(describeUnasked)]);
}

function describeUnasked({ what, off, note, hosts }: Unasked): string[] {
  const switches = off.map((setting) => `#   Off switch: ${setting}`);
  return [
    '#',
    `# It ${what}.`,
    ...(switches.length > 0 || note ? switches : ['#   No off switch is known.']),
    ...(note ? [`#   ${note}`] : []),
    ...hosts.map((host) => `# - ${yamlHost(host)}`),
  ].map(printable);
}

function indented(lines: string[]): string {
  return lines.map((line) => `  ${line}`).join('\n');
}

function wrapComment(text: string): string {
  const lines = text.match(new RegExp(`\\S.{0,${COMMENT_WIDTH - 3}}(?= |$)`, 'g')) ?? [];
  return lines.map((line) => `# ${line}`).join('\n');
}
