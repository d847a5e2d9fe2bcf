import fc from 'fast-check';
import { expect, test } from 'vitest';
import { maskPath } from '../../core/text/mask-path.ts';

test.each([
  ['/bot123456789:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw/getMe', '/bot***/getMe'],
  ['/file/bot123456789%3Ashort/photos/a.jpg', '/file/bot***/photos/a.jpg'],
  ['/services/T00000000/B00000000/XXXXXXXXXXXXXXXXXXXXXXXX', '/services/***'],
  ['/api/webhooks/1234567890/plain-words-only/slack', '/api/webhooks/***/slack'],
  ['/api/webhooks/12/word', '/api/webhooks/***'],
  ['/trigger/door/with/key/letmein', '/trigger/door/with/key/***'],
  ['/hooks/catch/123456/abcdef/', '/hooks/catch/***'],
  ['/hooks/xK9mQ2', '/hooks/***'],
  ['/reset/hunter22', '/reset/***'],
  ['/ping/5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278/fail', '/ping/***/fail'],
  ['/v3/9aa3d95b3bc440fa88ea12eaa4456161', '/v3/***'],
  ['/download/eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln/a.zip', '/download/***/a.zip'],
  ['/exp=1700000000~hmac=abc/video.m3u8', '/exp=1700000000~hmac=***/video.m3u8'],
  ['/api/token=abc/list', '/api/token=***/list'],
  ['/s/kqzvtxwpfjmrbdhgyu', '/s/***'],
  ['/s/%41%31%62%32%43%33%64%34%45%35%66%36', '/s/***'],
  ['/fetch/https://admin:hunter@db.test/', '/fetch/https://***@db.test/'],
  ['/cart;jsessionid=1', '/cart'],
  ['/search?key=1', '/search'],
])('%s is recorded as %s', (target, recorded) => {
  expect(maskPath(target)).toBe(recorded);
});

test.each([
  '/',
  '*',
  '/v1/chat/completions',
  '/v1/messages/count_tokens',
  '/api/event_logging/v2/batch',
  '/v1beta/models/gemini-2.5-flash:streamGenerateContent',
  '/model/anthropic.claude-3-5-sonnet-20241022-v2%3A0/invoke-with-response-stream',
  '/packages/numpy-1.26.4-cp312-cp312-manylinux_2_17_x86_64.manylinux2014_x86_64.whl',
  '/@scope%2fname/-/name-1.0.0.tgz',
  '/npm-registry-fetch-extra-long-name/-/npm-registry-fetch-17.1.0.tgz',
  '/owner/repository.git/git-upload-pack',
  '/helloworld.Greeter/SayHelloAgainPlease',
  '/oauth/token/refresh',
  '/repos/owner/name/issues/12345678/comments',
  '/docs/internationalization',
])('%s is recorded as it is', (target) => {
  expect(maskPath(target)).toBe(target);
});

test.each([
  ['hex', 16, 0],
  // So short a token now and then spells something like words.
  ['base64url', 16, 4],
  ['base64url', 32, 0],
])('a random segment in %s of %i bytes is masked, but for at most %i in 2,000', (encoding, length, most) => {
  const bytes = fc.noBias(fc.uint8Array({ minLength: length, maxLength: length }));
  const tokens = fc.sample(bytes, { seed: 11, numRuns: 2000 }).map((random) => Buffer.from(random).toString(encoding));
  const missed = tokens.filter((token) => maskPath(`/d/${token}/x`) !== '/d/***/x');
  expect(missed.length).toBeLessThanOrEqual(most);
});

test('a token is masked even where the recorded path ends inside it', () => {
  const recorded = maskPath(`${'/a'.repeat(252)}/9aa3d95b3bc440fa88ea12eaa4456161${'/b'.repeat(100)}`);
  expect(recorded).toHaveLength(512);
  expect(recorded).not.toContain('9aa');
});
