import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { z } from 'zod';
import { packageFile } from '../../../core/package-file.ts';
import { policySchema } from '../../../policy/document/schema.ts';

const generated = z.toJSONSchema(policySchema, { target: 'draft-7', io: 'input' });
const validate = new Ajv({ allowUnionTypes: true }).compile(generated);

test('policy.schema.json is current (renew it with: npx vitest run json-schema --update)', async () => {
  await expect(`${JSON.stringify(generated, null, 2)}\n`).toMatchFileSnapshot(packageFile('policy.schema.json'));
});

test('an editor accepts the example policy', () => {
  expect(validate(parse(readFileSync(packageFile('examples/outgate.yaml'), 'utf8')))).toBe(true);
});

test.each(['alow: []', 'mode: watch', 'allow: [{ preset: pipy }]', 'deny: [{ host: a.test, private: true }]'])(
  'an editor marks %s',
  (text) => expect(validate(parse(text))).toBe(false),
);
