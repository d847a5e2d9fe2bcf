// Clients find a host's services under names such as `_mongodb._tcp.HOST` (RFC 8552). Only labels from a closed list
// follow their host, because any other label could carry data to the host's name servers.
import { TYPE } from '../resolver/wire.ts';

const SERVICES = [
  ...['grpclb', 'http', 'https', 'git', 'ssh', 'hkp', 'hkps', 'pgpkey-http', 'pgpkey-https'],
  ...['mongodb', 'mysql', 'mysqlx', 'postgresql', 'redis', 'couchbase', 'couchbases', 'etcd-client', 'etcd-client-ssl'],
  ...['amqp', 'amqps', 'mqtt', 'secure-mqtt', 'nats', 'kafka', 'ldap', 'ldaps', 'gc', 'kerberos', 'kerberos-master'],
  ...['kpasswd', 'imap', 'imaps', 'pop3', 'pop3s', 'smtp', 'submission', 'submissions', 'jmap', 'autodiscover'],
  ...['caldav', 'caldavs', 'carddav', 'carddavs', 'xmpp-client', 'xmpps-client', 'xmpp-server', 'xmpps-server'],
  ...['matrix', 'matrix-fed', 'irc', 'ircs', 'sip', 'sips', 'stun', 'stuns', 'turn', 'turns', 'minecraft'],
];
const SERVICE_LABELS = new RegExp(`^(?:_(?:${SERVICES.join('|')})\\._(?:tcp|udp|tls)|_grpc_config|_kerberos)\\.`);
/** RFC 9460. A port is free text, but outgate answers these types itself, so none of it leaves. */
const PORT_LABELS = /^_\d{1,5}\._https?\./;

/** The host whose service this query asks about, if it is such a query. */
export function serviceHostOf(name: string, type: number): string | undefined {
  const isBinding = type === TYPE.HTTPS || type === TYPE.SVCB;
  if (!isBinding && type !== TYPE.SRV && type !== TYPE.TXT) return undefined;
  const labels = SERVICE_LABELS.exec(name) ?? (isBinding ? PORT_LABELS.exec(name) : null);
  return labels ? name.slice(labels[0].length) : undefined;
}
