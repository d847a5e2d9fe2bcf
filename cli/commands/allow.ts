import { lstatSync } from 'node:fs';
import { type Command, Option } from 'commander';
import { printable } from '../../core/text/printable.ts';
import { refusePresetAsHost } from '../../policy/document/read-rules.ts';
import { addAllowRule, createPolicy } from '../../policy/edit/add-rule.ts';
import type { NewRule } from '../../policy/edit/new-rule.ts';
import { DEFAULT_POLICY_FILE } from '../../policy/load.ts';
import { flag } from '../flags.ts';

interface AllowFlags extends Pick<NewRule, 'origin' | 'client' | 'private' | 'inspect' | 'readOnly' | 'note'> {
  policy?: string;
  port?: string[];
  method?: string[];
  path?: string[];
  package?: string[];
}

/** A URL with a path, without its query. */
const URL_WITH_PATH = /^((?:http|ws)s?:\/\/[^/?#]+)(\/[^?#]+)(?:[?#].*)?$/i;

export function define(command: Command): void {
  const commaList = (text: string, earlier: string[] = []) => [
    ...earlier,
    ...text.split(',').map((item) => item.trim()),
  ];
  // These flags describe one rule, so unlike all others they are not read from OUTGATE_* variables.
  command
    .argument('<rule>', 'HOST[:PORT], a wildcard, a range, a URL, preset:NAME or file:PATH')
    .addOption(flag('--policy <file>', 'the policy to change (default: ./outgate.yaml)'))
    .addOption(new Option('--origin <origin>', 'only for traffic of this origin').choices(['agent', 'runtime']))
    .option('--client <name>', 'only for this named client')
    .option('--port <port>', 'a port or a range; repeatable', commaList)
    .option('--method <method>', 'only requests with this method; repeatable', commaList)
    .option('--path <path>', 'only this path, with * and **; repeatable', (text, earlier: string[] = []) => [
      ...earlier,
      text,
    ])
    .option('--package <name>', 'only this package; repeatable', commaList)
    .option('--read-only', "only GET, HEAD, OPTIONS and git's fetch")
    .option('--private', 'the name may resolve to a private address')
    .option('--inspect', 'look inside TLS to this host')
    .option('--no-inspect', 'leave TLS to this host unread')
    .option('--note <text>', 'why the rule is there')
    .action(allow);
}

async function allow(written: string, flags: AllowFlags): Promise<void> {
  const { policy, port, method, path, package: packages, ...keys } = flags;
  const [, host = written.trim(), urlPath] = URL_WITH_PATH.exec(written.trim()) ?? [];
  // Beside other keys, `pypi` would be written as a host with no complaint.
  refusePresetAsHost(host);
  const rule: NewRule = {
    ...keys,
    host,
    ports: port?.map((text) => (/^\d+$/.test(text) ? Number(text) : text)),
    methods: method?.map((name) => name.toUpperCase()),
    paths: urlPath ? [urlPath, ...(path ?? [])] : path,
    packages,
  };
  const file = policy ?? DEFAULT_POLICY_FILE;
  const isNew = policy === undefined && !lstatSync(file, { throwIfNoEntry: false });
  const { item, alreadyAllowedBy, warnings } = await (isNew ? createPolicy : addAllowRule)(file, rule);
  const list = rule.client === undefined ? '' : ` for the client ${rule.client}`;
  const outcome = alreadyAllowedBy
    ? `${item} is already allowed by ${alreadyAllowedBy}. Nothing was changed.`
    : `${isNew ? 'Created' : 'Added to'} ${file}${list}: ${item}`;
  console.log(printable(outcome));
  for (const warning of warnings) console.error(printable(`outgate: warning: ${warning}`));
}
