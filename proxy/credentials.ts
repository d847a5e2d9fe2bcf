import type { Caller } from '../gate/attempt.ts';

/**
 * The user name may declare the origin, and the password may be a named client's token. Where a listener and a user
 * name disagree, `agent` stands: a tool inherits its runtime's settings, and never the other way round.
 */
export function withLogin(caller: Caller, user: string, password: string): Caller {
  const origin = user.toLowerCase();
  const declares = origin === 'agent' || (origin === 'runtime' && !caller.declared);
  return {
    ...caller,
    declared: declares ? { origin, by: 'proxy-user' } : caller.declared,
    token: password || undefined,
  };
}

export function withProxyAuthorization(caller: Caller, header: string | undefined): Caller {
  const [, scheme, value] = (header && /^(basic|bearer) +(\S+)$/i.exec(header)) || [];
  if (scheme === undefined || value === undefined) return caller;
  if (scheme.toLowerCase() === 'bearer') return withLogin(caller, '', value);
  const [user = '', ...password] = Buffer.from(value, 'base64').toString().split(':');
  return withLogin(caller, user, password.join(':'));
}
