const HEADER_BYTES = 5;

export const HANDSHAKE = 22;
export const APPLICATION_DATA = 23;

/** Follows the record boundaries of one direction of a TLS stream, however it is cut into chunks. */
export class TlsRecords {
  /** The body of the first record: the ClientHello or the ServerHello. */
  hello = Buffer.alloc(0);
  readonly #header = Buffer.alloc(HEADER_BYTES);
  #headerBytes = 0;
  #bodyLeft = 0;
  #count = 0;

  /** The records whose headers this chunk completes. */
  push(chunk: Buffer): { type: number; length: number }[] {
    const records = [];
    for (let offset = 0; offset < chunk.length; ) {
      if (this.#bodyLeft > 0) {
        const body = chunk.subarray(offset, offset + this.#bodyLeft);
        if (this.#count === 1) this.hello = Buffer.concat([this.hello, body]);
        this.#bodyLeft -= body.length;
        offset += body.length;
        continue;
      }
      const copied = chunk.copy(this.#header, this.#headerBytes, offset);
      offset += copied;
      this.#headerBytes = (this.#headerBytes + copied) % HEADER_BYTES;
      if (this.#headerBytes > 0) break;
      this.#bodyLeft = this.#header.readUInt16BE(3);
      this.#count++;
      records.push({ type: this.#header.readUInt8(0), length: this.#bodyLeft });
    }
    return records;
  }
}
