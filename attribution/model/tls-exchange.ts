// Tells a request and its answer from a mere handshake, by the types and sizes of TLS records alone.
import { APPLICATION_DATA, TlsRecords } from './tls-records.ts';

/** The supported_versions extension of a ServerHello that chose TLS 1.3. */
const CHOSE_TLS_1_3 = '\x00\x2b\x00\x02\x03\x04';
const OFFERS_HTTP_2 = '\x02h2';
/** The tag and the inner type in TLS 1.3; the tag and the nonce of AES-GCM in TLS 1.2. */
const OVERHEAD = { tls13: 17, tls12: 24 };
/** Alerts, key updates, and HTTP/2's pings and acknowledgements are no larger. */
const CONTROL_BYTES = 17;
/** What either side of HTTP/2 sends unprompted, its preface and settings, stays below this. */
const PREFACE_BYTES = 96;
/** One or two session tickets in a record. */
const TICKET_BYTES = { least: 48, most: 1024 };

/** `perhaps`: a reply came that may be the answer or a session ticket. A later record may settle it either way. */
export type Progress = 'waiting' | 'perhaps' | 'answered';

export class TlsExchange {
  progress: Progress = 'waiting';
  /** The client's application data since the last answer. */
  sentBytes = 0;
  readonly #client = new TlsRecords();
  readonly #server = new TlsRecords();
  #clientFinished = false;
  #receivedBytes = 0;
  /** TLS 1.3 sends its tickets encrypted, ahead of all else, and often after the request has left the client. */
  #tickets: 'due' | 'past' | { size: number } = 'due';

  get hasAsked(): boolean {
    return this.sentBytes > this.#unprompted;
  }

  fromClient(chunk: Buffer): void {
    for (const { type, length } of this.#client.push(chunk)) {
      if (type !== APPLICATION_DATA || this.#server.hello.length === 0) continue;
      const size = this.#plainSize(length);
      if (this.#isTls13 && !this.#clientFinished) this.#clientFinished = true;
      else if (size > CONTROL_BYTES) this.sentBytes += size;
    }
  }

  fromServer(chunk: Buffer): void {
    for (const { type, length } of this.#server.push(chunk)) {
      const size = this.#plainSize(length);
      const isData = type === APPLICATION_DATA && (this.#clientFinished || !this.#isTls13);
      if (!isData || size <= CONTROL_BYTES || (this.#isTls13 && this.#mayBeTicket(size))) continue;
      this.#receivedBytes += size;
      const isPastPreface = this.sentBytes > 0 && this.#receivedBytes > this.#unprompted;
      if (isPastPreface || (this.progress === 'perhaps' && size > PREFACE_BYTES)) this.progress = 'answered';
    }
  }

  awaitNextRequest(): void {
    this.progress = 'waiting';
    this.sentBytes = 0;
  }

  #mayBeTicket(size: number): boolean {
    const tickets = this.#tickets;
    if (tickets === 'due' && size >= TICKET_BYTES.least && size <= TICKET_BYTES.most) {
      this.#tickets = { size };
      if (this.hasAsked) this.progress = 'perhaps';
      return true;
    }
    // Tickets that come in records of their own are all of one size.
    if (typeof tickets === 'object' && tickets.size === size) {
      this.progress = 'waiting';
      return true;
    }
    // HTTP/2's settings may overtake the tickets.
    if (tickets !== 'due' || size > TICKET_BYTES.most) this.#tickets = 'past';
    return false;
  }

  get #isTls13(): boolean {
    return this.#server.hello.includes(CHOSE_TLS_1_3);
  }

  get #unprompted(): number {
    return this.#client.hello.includes(OFFERS_HTTP_2) ? PREFACE_BYTES : 0;
  }

  #plainSize(length: number): number {
    return length - (this.#isTls13 ? OVERHEAD.tls13 : OVERHEAD.tls12);
  }
}
