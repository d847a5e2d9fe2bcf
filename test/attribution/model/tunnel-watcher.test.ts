import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { watch } from './watched-tunnel.ts';

describe('records of a server that sends one ticket, or none', () => {
  const record = (type, body) => Buffer.concat([Buffer.from([type, 3, 3, body.length >> 8, body.length]), body]);
  const encrypted = (size) => record(23, Buffer.alloc(size + 17));

  test('a reply that may be either leaves the time in doubt until more follows', () => {
    const { clock, watcher } = watch();
    watcher.fromClient(record(22, Buffer.alloc(200)));
    watcher.fromServer(Buffer.concat([record(22, Buffer.from('002b00020304', 'hex')), encrypted(3000)]));
    watcher.fromClient(Buffer.concat([encrypted(36), encrypted(9000)]));
    watcher.fromServer(encrypted(450));
    expect(clock).toMatchObject({ earliest: expect.anything(), answered: undefined });
    expect(watcher.fromServer(encrypted(300))).toBe(false);
  });

  test('no bytes make the watcher throw', () => {
    const chunk = fc.oneof(
      fc.uint8Array(),
      fc
        .tuple(fc.constantFrom(20, 22, 23), fc.uint8Array({ maxLength: 300 }))
        .map(([type, body]) => record(type, body)),
    );
    const property = fc.property(fc.array(fc.tuple(fc.constantFrom('fromClient', 'fromServer'), chunk)), (steps) => {
      const { watcher } = watch();
      return steps.every(([side, bytes]) => typeof watcher[side](Buffer.from(bytes)) === 'boolean');
    });
    fc.assert(property, { seed: 4, numRuns: 500 });
  });
});
