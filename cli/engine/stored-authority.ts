import { join, resolve } from 'node:path';
import type { Option } from 'commander';
import { errorMessage, UsageError } from '../../core/errors.ts';
import { readOrCreatePrivate } from '../../core/private-file.ts';
import type { CertificateAuthority } from '../../proxy/tls/authority.ts';
import { keysFolder } from '../../store/run-files.ts';
import { flag } from '../flags.ts';

export interface AuthorityFlags {
  data: string;
  caFile?: string;
}

export function caFileFlag(): Option {
  return flag('--ca-file <file>', "the inspecting authority's key and certificate, in PEM (default: in the store)");
}

export function authorityPath({ data, caFile }: AuthorityFlags): string {
  return resolve(caFile ?? join(keysFolder(data), 'authority.pem'));
}

/** The authority of `serve`, which is made on first use. */
export async function storedAuthority(flags: AuthorityFlags): Promise<CertificateAuthority> {
  const { CertificateAuthority } = await import('../../proxy/tls/authority.ts');
  const path = authorityPath(flags);
  let pem: string;
  try {
    pem = readOrCreatePrivate(path, CertificateAuthority.createPem);
  } catch (error) {
    throw new UsageError(`The inspecting authority ${path} cannot be read or made: ${errorMessage(error)}`);
  }
  return CertificateAuthority.fromPem(pem, path);
}
