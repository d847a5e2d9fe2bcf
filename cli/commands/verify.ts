import { createPublicKey } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import type { Command } from 'commander';
import { errorMessage, UsageError } from '../../core/errors.ts';
import { formatBytes } from '../../core/text/format.ts';
import { printable } from '../../core/text/printable.ts';
import { MOST_PAYLOAD_BYTES, sealCaveats } from '../../evidence/record.ts';
import { verifyExport } from '../../evidence/verify.ts';
import { readText } from '../../policy/files/text-file.ts';
import { Terminal } from '../../report/formats/terminal.ts';
import { fingerprintOf } from '../../store/signing.ts';
import { flag } from '../flags.ts';

/** Base64 adds a third. */
const MOST_FILE_BYTES = 1.5 * MOST_PAYLOAD_BYTES;
const FINGERPRINT = /^\s*(?:sha256:)?([0-9a-f]{64})\s*$/i;

export function define(command: Command): void {
  command
    .argument('<file>', 'what `outgate export` wrote')
    .addOption(flag('--key <file|fingerprint>', 'the public key that must have signed it'))
    .addHelpText('after', '\nExits 0 if the file is intact, whatever its verdict, and 1 if it is not. Needs no store.')
    .action(verify);
}

function verify(path: string, { key }: { key?: string }): void {
  const expected = key === undefined ? undefined : fingerprintFrom(key);
  const result = verifyExport(readExport(path), expected);
  if (!result.isIntact) {
    process.exitCode = 1;
    console.log(printable(`ALTERED  ${path} cannot be trusted: ${result.fault}.`));
    return;
  }
  const { fingerprint, record, judgement } = result;
  const lines = [
    `INTACT  ${path} is as it was signed, and its grades follow from its events.`,
    `Signed by the key ${fingerprint}`,
    expected
      ? 'That is the key that you gave.'
      : 'Anyone can make a key. Compare this one with the one that you were given, or use --key.',
    ...sealCaveats(record.seal, fingerprint),
    '',
  ];
  const grades = new Terminal(process.stdout).judgement(judgement, judgement.verdict.qualifications);
  console.log([...lines.map(printable), ...grades].join('\n'));
}

function readExport(path: string): Buffer {
  try {
    if (statSync(path).size > MOST_FILE_BYTES) throw new Error(`no export is over ${formatBytes(MOST_FILE_BYTES)}`);
    return readFileSync(path);
  } catch (error) {
    throw new UsageError(`Cannot read ${path}: ${errorMessage(error)}.`);
  }
}

function fingerprintFrom(key: string): string {
  const digest = FINGERPRINT.exec(key)?.[1];
  if (digest) return `SHA256:${digest.toLowerCase()}`;
  const text = readText(key);
  try {
    return fingerprintOf(createPublicKey(text));
  } catch {
    throw new UsageError(`--key: ${key} is not a public key in PEM. It should start with -----BEGIN PUBLIC KEY-----.`);
  }
}
