import type { Host } from '../policy/host.ts';

export type Resolution =
  { addresses: readonly Host[]; failure?: undefined } | { failure: 'no-such-name' | 'resolver-failed' };

/** What connections need of the resolver. */
export interface AddressSource {
  /**
   * At least one address of an allowed name, of both families, or why there is none. Immediate when cached, and then
   * the same object each time. Never rejects.
   */
  addressesOf(name: string): Resolution | Promise<Resolution>;

  /** Every name for which a client was given this address, by the stub or the hosts file, the latest first. */
  namesAt(address: string): readonly string[];

  /** The name's addresses of both families as last answered, whatever their TTL. Nothing is asked upstream. */
  lastAddressesOf(name: string): readonly Host[];

  /** The suffixes that clients try after a short name. */
  readonly searchList: readonly string[];
}
