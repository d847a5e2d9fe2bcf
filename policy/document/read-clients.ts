import { randomBytes } from 'node:crypto';
import { UsageError } from '../../core/errors.ts';
import { digestOf, type NamedClient } from '../clients.ts';
import type { FileLocation } from '../files/problem.ts';
import type { YamlFile } from '../files/yaml-file.ts';
import { parseTarget } from '../rules/parse-target.ts';
import { formatPattern, type Pattern } from '../rules/pattern.ts';
import type { ClientEntry, PolicyDocument } from './schema.ts';
import { pathBeside, type Sources } from './sources.ts';

/** An `env` value of another shape may be the token itself, expanded by a shell, so errors do not repeat it. */
const VARIABLE_NAME = /^[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+$|^[A-Z]+$/;

/** With `withoutSecrets`, a token that is kept in a variable or a file is not read, and no client can match it. */
export function readClients(yaml: YamlFile<PolicyDocument>, sources: Sources, withoutSecrets: boolean): NamedClient[] {
  const owners = new Map<string, string>();
  /** Two clients that cannot be told apart would make their order matter. */
  const claim = (what: string, identity: string, name: string) => {
    const owner = owners.get(identity) ?? name;
    if (owner !== name)
      throw new UsageError(`Clients "${owner}" and "${name}" have the same ${what}. Give each its own.`);
    owners.set(identity, name);
  };

  return Object.entries(yaml.value.clients ?? {}).flatMap(([name, { from: written, token }]) => {
    const place = yaml.placeOf(['clients', name]);
    const from = written?.flatMap(
      (text, index) => sources.attempt(yaml.placeOf(['clients', name, 'from', index]), () => parseSource(text)) ?? [],
    );
    const tokenPlace = yaml.placeOf(['clients', name, 'token']);
    const tokenDigest = token ? sources.attempt(tokenPlace, () => readToken(token, tokenPlace)) : undefined;
    const client = sources.attempt(place, () => {
      if (!from && !token) throw new UsageError(`Client "${name}" needs "from", "token" or both.`);
      if (tokenDigest) claim('token', tokenDigest.toString('hex'), name);
      for (const source of token ? [] : (from ?? []).map(formatPattern)) claim(`source ${source}`, source, name);
      return { name, from, tokenDigest, hasClearToken: typeof token === 'string', place };
    });
    return client ?? [];
  });

  function readToken(token: NonNullable<ClientEntry['token']>, place: FileLocation): Buffer {
    if (typeof token === 'string') return digestOf(token);
    const { env, file, sha256 } = token;
    if (Object.keys(token).length !== 1)
      throw new UsageError('A token needs exactly one of "env", "file" and "sha256".');
    if (sha256) return Buffer.from(sha256, 'hex');
    if (withoutSecrets) return randomBytes(32);
    const secret = (file ? sources.read(pathBeside(place, file)) : process.env[env ?? ''])?.trim();
    if (secret) return digestOf(secret);
    if (file) throw new UsageError(`The token file ${file} is empty.`);
    throw new UsageError(`The token's variable ${VARIABLE_NAME.test(env ?? '') ? `${env} ` : ''}is not set.`);
  }
}

function parseSource(text: string): Pattern {
  const { pattern, ports } = parseTarget(text);
  if (!ports && (pattern.kind === 'address' || pattern.kind === 'range')) return pattern;
  throw new UsageError(`"${text}" is not a source. Write an address or a range with no port, such as 192.0.2.0/24.`);
}
