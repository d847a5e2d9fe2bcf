const HEADER_BYTES = 5;

export const HANDSHAKE = 22;
export const APPLICATION_DATA = 23;

/** Follows the record boundaries of one direction of a TLS stream, however it is cut into chunks. */
export class TlsRecords {
  /** The body of the first record, the ClientHello or the ServerHello, with one character for each byte. */
  hello = '';
  #header: number[] = [];
  #bodyLeft = 0;
  #count = 0;

  /** The records whose headers this chunk completes. */
  push(chunk: Buffer): { type: number; length: number }[] {
    const records = [];
    for (let offset = 0; offset < chunk.length; ) {
      if (this.#bodyLeft > 0) {
        const end = Math.min(offset + this.#bodyLeft, chunk.length);
        if (this.#count === 1) this.hello += chunk.toString('latin1', offset, end);
        this.#bodyLeft -= end - offset;
        offset = end;
      } else if (this.#header.push(chunk[offset++] as number) === HEADER_BYTES) {
        const [type = 0, , , high = 0, low = 0] = this.#header;
        this.#header = [];
        this.#bodyLeft = (high << 8) | low;
        this.#count++;
        records.push({ type, length: this.#bodyLeft });
      }
    }
    return records;
  }
}
