// The shape of a policy file. The descriptions reach editors through policy.schema.json.
import { z } from 'zod';
import { MODES } from '../../core/vocabulary.ts';
import { CATALOG_CATEGORIES, type CatalogCategory } from '../catalog.ts';
import { MAX_PORT } from '../host.ts';
import { PRESETS, presetAdvice } from '../rules/presets.ts';
import { SECRET_POSITIONS } from '../secrets.ts';

/** A key with nothing after it is an empty list, as when its last item is commented out. */
const listOf = <T extends z.ZodType>(item: T) => z.array(item).nullish();
/** An empty list would leave it unclear whether the rule covers everything or nothing. */
const someOf = <T extends z.ZodType>(item: T) => z.array(item).min(1).optional();

const host = z
  .string()
  .describe('name, "*.subdomains", .domain, part*.of.label, address or range/24, each with an optional :port');
const file = z.string().min(1).describe('A file with one host per line, relative to the policy');
const port = z.union([z.int().min(1).max(MAX_PORT), z.string().describe('A range, such as 8000-8099')]);

const denyEntry = z.strictObject({
  host: host.optional(),
  preset: z
    .enum([...PRESETS.keys()], { error: ({ input }) => presetAdvice(String(input).toLowerCase()) })
    .optional()
    .describe('A built-in set of hosts'),
  file: file.optional(),
  ports: someOf(port).describe('By default an allow rule has 80 and 443, and a deny rule every port'),
  origin: z.enum(['agent', 'runtime']).optional().describe('Only for traffic of this origin'),
  methods: someOf(z.string()).describe('Only requests with these HTTP methods'),
  paths: someOf(z.string()).describe('Only these paths. * is one segment or part of one, and ** any depth'),
  'read-only': z.boolean().optional().describe("Only GET, HEAD, OPTIONS and git's fetch, with no protocol upgrade"),
  packages: someOf(z.string()).describe('Only these packages of a registry. * stands for any characters'),
  note: z.union([z.string(), z.number()]).nullish().describe('Why the rule is there'),
});
const allowEntry = denyEntry.extend({
  private: z.boolean().optional().describe('The name may resolve to a private or loopback address'),
  inspect: z.boolean().optional().describe('Whether to look inside TLS to this host, whatever the default'),
});

const rules = {
  allow: listOf(z.union([host, allowEntry]).meta({ id: 'allowRule' })).describe('What may be reached'),
  deny: listOf(z.union([host, denyEntry]).meta({ id: 'denyRule' })).describe('What may not, whatever else allows it'),
};

const token = z.union([
  z.string().min(1).describe('The token in clear'),
  z.strictObject({
    env: z.string().min(1).optional().describe('The environment variable that holds the token'),
    file: z.string().min(1).optional().describe('The file that holds the token'),
    sha256: z
      .string()
      .regex(/^[0-9a-fA-F]{64}$/, 'must be 64 hexadecimal digits.')
      .optional()
      .describe("The token's SHA-256"),
  }),
]);

const client = z.strictObject({
  from: z.array(z.string()).min(1).optional().describe('Source addresses and ranges'),
  token: token.optional().describe('The proxy password that it sends'),
  ...rules,
});
const clientName = z.string().regex(/^\w[\w.-]{0,62}$/, 'must be up to 63 letters, digits, dots and dashes.');

const secret = z.strictObject({
  hosts: z.array(host).min(1).describe('The only hosts that get the real value. They still need an allow rule'),
  file: z.string().min(1).optional().describe("The file that holds the value, in place of outgate's own variable"),
  in: someOf(z.enum(SECRET_POSITIONS)).describe('Where in a request the placeholder is swapped. By default: header'),
});
const secretName = z.string().regex(/^[A-Za-z_]\w*$/, 'must be the name of a variable, such as GITHUB_TOKEN.');

const catalogList = listOf(z.union([host, z.strictObject({ file })]).meta({ id: 'catalogEntry' }));
const catalogLists = Object.fromEntries(CATALOG_CATEGORIES.map((category) => [category, catalogList]));

export const policySchema = z
  .strictObject({
    mode: z.enum(MODES).optional().describe('observe lets unlisted destinations through, recorded as would-deny'),
    inspect: z.boolean().optional().describe('Look inside TLS. By default only in the sandbox of "outgate run"'),
    ...rules,
    secrets: z.record(secretName, secret).nullish().describe('Credentials that the agent uses but never holds'),
    catalog: z
      .strictObject(catalogLists as Record<CatalogCategory, typeof catalogList>)
      .nullish()
      .describe('Additions to the built-in catalogue. They allow nothing'),
    clients: z.record(clientName, client).nullish().describe('Named clients. Off loopback, only these are served'),
    'require-client': z.boolean().optional().describe('Serve only named clients on loopback too'),
  })
  .meta({ title: 'outgate policy' });

export type PolicyDocument = z.infer<typeof policySchema>;
export type RuleEntry = string | z.infer<typeof allowEntry>;
export type ClientEntry = z.infer<typeof client>;
