import { resolve } from 'node:path';
import { UsageError } from '../../core/errors.ts';
import type { YamlFile } from '../files/yaml-file.ts';
import { formatPattern } from '../rules/pattern.ts';
import { portsOf, type Rule } from '../rules/rule.ts';
import type { Secret } from '../secrets.ts';
import { readRules } from './read-rules.ts';
import type { PolicyDocument } from './schema.ts';
import { pathBeside, type Sources } from './sources.ts';

/** With `withoutValues`, no variable or file is read. */
export function readSecrets(yaml: YamlFile<PolicyDocument>, sources: Sources, withoutValues: boolean): Secret[] {
  return Object.entries(yaml.value.secrets ?? {}).map(([name, entry]) => {
    const place = yaml.placeOf(['secrets', name]);
    const hosts = entry.hosts
      .flatMap((host, index) =>
        readRules(host, { effect: 'allow', place: yaml.placeOf(['secrets', name, 'hosts', index]) }, sources),
      )
      // A preset opens only a few paths of a shared host. The rest of it belongs to strangers, who must get no secret.
      .filter(({ filters }) => filters.length === 0);
    const file = entry.file && pathBeside(place, entry.file);
    const value = withoutValues ? '' : (sources.attempt(place, () => readValue(name, file, sources)) ?? '');
    return { name, value, hosts, in: entry.in ?? ['header'], file: file && resolve(file), place };
  });
}

function readValue(name: string, file: string | undefined, sources: Sources): string {
  const value = (file ? sources.read(file) : process.env[name])?.trim();
  if (!value) {
    const cause = file ? `${file} is empty` : `the variable is not set. Export it to outgate, or name a "file"`;
    throw new UsageError(`The secret ${name} has no value: ${cause}.`);
  }
  if (/[^ -~]/.test(value)) {
    throw new UsageError(
      `The secret ${name} holds a line break or a character that is not ASCII. Give the value alone.`,
    );
  }
  if (value.startsWith(`${name}=`) || value.startsWith(`export ${name}=`)) {
    throw new UsageError(`The secret ${name} starts with "${name}=". Give the value alone.`);
  }
  return value;
}

/** A secret is swapped inside TLS, so a rule for the same host cannot turn inspection off. */
export function checkSecretsAreInspected(secrets: readonly Secret[], rules: readonly Rule[], sources: Sources): void {
  for (const rule of rules.filter(({ inspect }) => inspect === 'off')) {
    const host = formatPattern(rule.pattern);
    const sharesPort = (ports: Rule['ports']) =>
      portsOf(rule)?.some((own) => ports?.some(({ first, last }) => first <= own.last && last >= own.first) ?? true);
    const secret = secrets.find(({ hosts }) =>
      hosts.some(({ pattern, ports }) => formatPattern(pattern) === host && sharesPort(ports)),
    );
    if (!secret) continue;
    const message = `${host} has "inspect: false", but the secret ${secret.name} needs it inspected. Remove one of them.`;
    sources.problems.push({ ...rule.place, message });
  }
}
