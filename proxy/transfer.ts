import type { Flow } from '../gate/flow.ts';
import { INSIDE } from './upstream/dialer.ts';

/** What moving bytes needs of a flow. */
export type Transfer = Pick<
  Flow,
  'route' | 'outcome' | 'isOpen' | 'bytesSent' | 'bytesReceived' | 'onAbort' | 'connected' | 'close' | 'abort'
> &
  Partial<Pick<Flow, 'watcher' | 'observer' | 'secrets'>>;

/** Traffic to a server inside the sandbox. It is not egress, so it is neither decided nor recorded. */
export class InsideTransfer implements Transfer {
  readonly route = INSIDE;
  readonly outcome = {};
  isOpen = true;
  bytesSent = 0;
  bytesReceived = 0;
  onAbort: (() => void) | undefined;

  connected(): void {}

  close(): void {
    this.isOpen = false;
  }

  abort(): void {
    if (!this.isOpen) return;
    this.close();
    this.onAbort?.();
  }
}
