import type { Resolution } from './address-source.ts';
import type { Answer } from './answer.ts';

/** Some networks drop AAAA queries. With IPv4 addresses in hand, this is RFC 8305's resolution delay. */
const WAIT_FOR_IPV6_MS = 50;
/** IPv6 addresses alone are often unreachable, so A is given time for a second try. */
const WAIT_FOR_IPV4_MS = 1000;

export type Pair = readonly [ipv4: Answer | undefined, ipv6: Answer | undefined];

/** Both answers, or one with addresses where the other is slow. */
export function bothFamilies(ipv4: Promise<Answer | undefined>, ipv6: Promise<Answer | undefined>): Promise<Pair> {
  return new Promise((resolve) => {
    let deadline: NodeJS.Timeout | undefined;
    const settleFor = (pair: Pair, waitMs: number) => {
      if (addressesIn(pair).length > 0) deadline ??= setTimeout(resolve, waitMs, pair);
    };
    void ipv4.then((answer) => settleFor([answer, undefined], WAIT_FOR_IPV6_MS));
    void ipv6.then((answer) => settleFor([undefined, answer], WAIT_FOR_IPV4_MS));
    void Promise.all([ipv4, ipv6]).then((pair) => {
      clearTimeout(deadline);
      resolve(pair);
    });
  });
}

export function resolutionOf(pair: Pair): Resolution {
  const addresses = addressesIn(pair);
  if (addresses.length > 0) return { addresses };
  const [ipv4, ipv6] = pair;
  return { failure: ipv4 && (ipv6 || !ipv4.exists) ? 'no-such-name' : 'resolver-failed' };
}

function addressesIn(pair: Pair) {
  return pair.flatMap((answer) => answer?.addresses ?? []);
}
