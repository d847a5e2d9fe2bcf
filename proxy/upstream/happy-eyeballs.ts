import type { Connection } from '../../net/connection.ts';
import { connect } from '../../net/sockets.ts';
import type { Host } from '../../policy/host.ts';
import { dialFailure, UpstreamError } from './upstream-error.ts';

// RFC 8305's delay before the next address joins in. The earlier ones keep trying: a far-away host is not a dead one.
const STAGGER_MS = 250;

export interface Connected {
  connection: Connection;
  /** Unknown behind a parent proxy. */
  address: string | undefined;
  connectMs: number;
}

/** A connection under way. `connected` rejects with an `UpstreamError`. */
export interface Dial<Result = Connected> {
  connected: Promise<Result>;
  /** Frees its sockets. `connected` rejects, unless it has settled already. */
  cancel(): void;
}

/** Alternates between the families, so that a broken one costs a single delay. */
function interleaved(addresses: readonly Host[]): string[] {
  const texts = addresses.map(({ text }) => text);
  if (texts.length <= 2) return texts;
  const leadsWithIpv6 = texts[0]?.includes(':');
  const leading = texts.filter((text) => text.includes(':') === leadsWithIpv6);
  const trailing = texts.filter((text) => text.includes(':') !== leadsWithIpv6);
  return texts.flatMap((_, index) => [leading[index] ?? [], trailing[index] ?? []].flat());
}

/** Connects to whichever of these very addresses answers first. No name is looked up here. */
export function race(addresses: readonly Host[], port: number, timeLimitMs: number): Dial {
  const startedAt = performance.now();
  const waiting = interleaved(addresses);
  let racing: Connection[] = [];
  let stagger: NodeJS.Timeout | undefined;
  let failure: UpstreamError | undefined;
  let giveUp: (error: UpstreamError) => void;

  const connected = new Promise<Connected>((resolve, reject) => {
    const deadline = setTimeout(() => giveUp(new UpstreamError('connect-timeout')), timeLimitMs);
    const stop = (): void => {
      clearTimeout(deadline);
      clearTimeout(stagger);
      for (const loser of racing) loser.destroy();
      racing = [];
    };
    giveUp = (error) => {
      stop();
      reject(error);
    };
    const onFailure = (error: unknown): void => {
      // "No route" for one family says less than what a host that was reached had to say.
      if (!failure || failure.failure === 'unreachable') failure = dialFailure(error);
      startNext();
    };
    const start = (address: string): void => {
      const connection = connect({ address, port }, (error) => {
        racing = racing.filter((other) => other !== connection);
        if (error) return onFailure(error);
        stop();
        resolve({ connection, address, connectMs: performance.now() - startedAt });
      });
      racing.push(connection);
    };
    const startNext = (): void => {
      clearTimeout(stagger);
      const address = waiting.shift();
      if (address === undefined) {
        if (racing.length === 0) giveUp(failure ?? new UpstreamError('no-such-name'));
        return;
      }
      if (waiting.length > 0) stagger = setTimeout(startNext, STAGGER_MS);
      try {
        start(address);
      } catch (error) {
        onFailure(error);
      }
    };
    startNext();
  });
  return { connected, cancel: () => giveUp(new UpstreamError('unreachable', 'cancelled')) };
}
