// What the observers of HTTP exchanges share.
import type { HttpObserver, ObservedHeaders } from '../attributor.ts';

export const SWITCHING_PROTOCOLS = 101;

/** An observer that reads nothing, for others to extend. */
export class SilentObserver implements HttpObserver {
  request(): void {}
  requestBody(_chunk: Buffer): void {}
  requestEnd(): void {}
  response(_status: number, _headers: ObservedHeaders): void {}
  responseBody(_chunk: Buffer): void {}
  end(): void {}
}

export function headerOf(headers: ObservedHeaders, name: string): string {
  return String(headers[name] ?? '')
    .trim()
    .toLowerCase();
}
