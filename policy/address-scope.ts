// Classifies addresses as public, private or loopback, after IANA's special-purpose registries.
import { type AddressBytes, addressBytes, rangeOf } from './address.ts';
import { type Host, parseHost } from './host.ts';
import { RangeIndex } from './rules/host-index.ts';

/** `guarded` addresses are reached only through a rule that names exactly them. */
type Scope = 'public' | 'private' | 'loopback' | 'guarded';

/** Services that hand a machine's or a container's cloud credentials to whoever asks. */
const CLOUD_METADATA = [
  '169.254.169.254', // nearly every cloud
  '169.254.170.2', // Amazon ECS
  '169.254.170.23', // Amazon EKS Pod Identity
  'fd00:ec2::23',
  'fd00:ec2::254', // Amazon EC2
  '169.254.169.252', // Google Kubernetes Engine
  'fd20:ce::254', // Google Compute Engine
  '168.63.129.16', // Azure's WireServer, which looks public
  '100.100.100.200', // Alibaba Cloud
  '169.254.0.23', // Tencent Cloud
  '100.96.0.96', // Volcengine
  '192.0.0.192', // Oracle Cloud Classic
  'fd00:c1::a9fe:a9fe', // Oracle Cloud
  '169.254.42.42', // Scaleway
  'fd00:42::42',
  'fd00:a9fe:a9fe::1', // Akamai (Linode)
  'fe80::a9fe:a9fe', // OpenStack
];

/** The narrowest range decides. The documentation ranges are left public, so that tests can use them. */
const SCOPES: Record<Scope, string[]> = {
  public: ['0.0.0.0/0', '2000::/3', '64:ff9b::/96'],
  private: [
    '0.0.0.0/8',
    '10.0.0.0/8',
    '100.64.0.0/10',
    '169.254.0.0/16',
    '172.16.0.0/12',
    '192.0.0.0/24',
    '192.88.99.0/24',
    '192.168.0.0/16',
    '198.18.0.0/15',
    '224.0.0.0/3',
    '::/0',
    '2001::/23',
  ],
  loopback: ['127.0.0.0/8', '::1'],
  // Dialling the unspecified address reaches this machine, and filtering resolvers answer with it.
  guarded: ['0.0.0.0', '::', ...CLOUD_METADATA],
};

const lastFour = (bytes: AddressBytes) => bytes.slice(12).join('.');

/** Addresses that stand for another: the kernel, a translator or a tunnel delivers their packets there. */
const EMBEDDED_ADDRESSES: Record<string, (bytes: AddressBytes) => string | undefined> = {
  '0.0.0.0': () => '127.0.0.1',
  '::': () => '::1',
  '::1': () => undefined,
  '::/96': lastFour, // IPv4-compatible
  '::ffff:0:0:0/96': lastFour, // SIIT
  '64:ff9b::/96': lastFour, // NAT64
  '64:ff9b:1::/48': lastFour, // a network's own NAT64
  '2002::/16': (bytes) => bytes.slice(2, 6).join('.'), // 6to4
  '2001::/32': (bytes) => lastFour(bytes.map((byte) => byte ^ 0xff)), // Teredo
};

const scopes = new RangeIndex<Scope>();
for (const [scope, ranges] of Object.entries(SCOPES)) {
  for (const range of ranges) scopes.add(rangeOf(range), scope as Scope);
}
const embeddings = new RangeIndex<(bytes: AddressBytes) => string | undefined>();
for (const [range, extract] of Object.entries(EMBEDDED_ADDRESSES)) embeddings.add(rangeOf(range), extract);

/** The address that this one stands for, if any. Whatever refuses that address must refuse this one. */
export function addressBehind(address: Host): Host | undefined {
  const bytes = addressBytes(address.text);
  const behind = embeddings.find(bytes)?.[0]?.(bytes);
  return behind === undefined ? undefined : parseHost(behind);
}

export function scopeOf(address: Host): Scope {
  const own = scopes.find(addressBytes(address.text))?.[0] ?? 'private';
  const behind = own === 'guarded' ? undefined : addressBehind(address);
  if (!behind) return own;
  const hidden = scopeOf(behind);
  if (hidden === 'guarded') return hidden;
  return hidden === 'public' ? own : 'private';
}
