import { z } from 'zod';
import { FINDING_KINDS } from '../../core/finding.ts';

const text = z.string().trim().min(1);
const texts = z.array(text).default([]);

const variable = text.regex(/^\w+(=.*)?$/, 'must be NAME or NAME=value.');
const host = text
  .toLowerCase()
  .regex(/^(\.?[a-z0-9_-]+(\.[a-z0-9_-]+)*|[0-9a-f:]+)$/, 'must be a host name, a .domain.example or an address.');
const path = text.regex(/^(\/[^\s*?/]+)+(\/\*\*)?$/, 'must be a /path, or a /path/** for it and all below it.');

/** Tells one kind of child process from the others: by a variable that it has, or by text in its command line. */
const marker = z
  .strictObject({ env: variable.optional(), command: text.optional(), unless: variable.optional() })
  .refine(({ env, command }) => (env === undefined) !== (command === undefined), 'needs either env or command.');

const need = z.strictObject({ host, note: text.optional(), optional: z.boolean().default(false) });

const unasked = z.strictObject({
  /** Completes "The runtime …". */
  what: text,
  kind: z.enum(FINDING_KINDS),
  hosts: z.array(host).default([]),
  /** Where the hosts also serve the runtime's real work, the paths of the unasked requests. */
  paths: z.array(path).default([]),
  /** The child programs that do it. With none, the runtime's own process does. */
  programs: texts,
  /** An in-process tool might well fetch from these hosts too, so they alone prove no origin. */
  shared: z.boolean().default(false),
  /** The name that a fallback address is an address of. */
  standsFor: host.optional(),
  /** The settings that, all together, turn it off. */
  off: texts,
  note: text.optional(),
});

export const profileSchema = z.strictObject({
  name: text.regex(/^[a-z0-9][a-z0-9-]*$/, 'must be lower-case letters, digits and hyphens.'),
  title: text,
  /** Whether the facts were seen by running the runtime, or read in its source or docs. */
  basis: z.enum(['seen', 'read']).default('read'),
  version: z.coerce.string().optional(),
  programs: texts,
  /** Text in the code that an interpreter is given with `-c` or `-e` in order to start the runtime. */
  launchers: texts,
  tools: z.array(marker).default([]),
  /** MCP servers and hooks. */
  helpers: z.array(marker).default([]),
  /** The file, in YAML, JSON or TOML, in which its off switches are set. */
  settings: text.optional(),
  needs: z.array(need).default([]),
  unasked: z.array(unasked).default([]),
  hooks: z.strictObject({ file: text, lines: z.string(), note: text.optional() }).optional(),
});

export type Profile = z.infer<typeof profileSchema>;
export type Marker = z.infer<typeof marker>;
export type Unasked = z.infer<typeof unasked>;
