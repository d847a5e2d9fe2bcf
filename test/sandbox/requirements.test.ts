import { expect, test } from 'vitest';
import { diagnose } from '../../sandbox/requirements.ts';

const DENIED = 'unshare: write failed /proc/self/uid_map: Operation not permitted';
const FULL = 'unshare: unshare failed: No space left on device';

test.each([
  [DENIED, { 'kernel.apparmor_restrict_unprivileged_userns': '1' }, /AppArmor/, /userns,.*apparmor_parser/s],
  [DENIED, { 'kernel.unprivileged_userns_clone': '0' }, /turned off/, /unprivileged_userns_clone=1/],
  [DENIED, {}, /container/, /seccomp=unconfined/],
  [FULL, { 'user.max_user_namespaces': '0' }, /no more user/, /max_user_namespaces=\d+/],
  [FULL, { 'user.max_net_namespaces': '0' }, /no more net/, /max_net_namespaces=\d+/],
  ["unshare: unrecognized option '--keep-caps'", {}, /too old/, /2\.35/],
  ['something new', {}, /something new/, /doctor/],
])('%s, with %o, has its own fix', (said, settings, cause, fix) => {
  const error = diagnose(said, (name) => settings[name]);
  expect(error.message).toMatch(cause);
  expect(error.fix).toMatch(fix);
});
