import { parseEnv } from 'node:util';
import { expect, test } from 'vitest';
import { trustVariables } from '../../sandbox/trust.ts';
import { shipped } from './checkout.ts';

test('trust.env sets the variables that `outgate env` would print for /trust', () => {
  expect(parseEnv(shipped('deploy/trust.env'))).toEqual(trustVariables('/trust', {}));
});
