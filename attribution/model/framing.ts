// Cuts the body of a reply into its JSON messages.
import { StringDecoder } from 'node:string_decoder';
import { createParser } from 'eventsource-parser';
import { fieldsOf, parseJson } from '../json.ts';
import { Allowance, BodyBuffer, UnreadableBody } from './body.ts';

const SPACE = 0x20;
const QUOTE = 0x22;
const OPEN_BRACKET = 0x5b;
const BACKSLASH = 0x5c;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;
const LAST_ASCII = 0x7f;
/** Total length, length of the headers and a checksum; another checksum ends the message. */
const AWS_PRELUDE_BYTES = 12;
const AWS_CHECKSUM_BYTES = 4;

type OnMessage = (message: unknown) => void;

/** `push` and `end` throw where the body cannot be read. */
export interface EventFraming {
  push(chunk: Buffer): void;
  end(): void;
  release(): void;
}

/**
 * The first byte tells JSON from server-sent events, since servers label either with the other's content type or with
 * none. Yields nothing for a chunk that holds only white space or a byte order mark.
 */
export function framingFor(contentType: string, chunk: Buffer, onMessage: OnMessage): EventFraming | undefined {
  if (contentType.includes('amazon.eventstream')) return delimited(awsEventLength, awsEventPayload, onMessage);
  const first = chunk.find((byte) => byte > SPACE && byte <= LAST_ASCII);
  if (first === undefined) return undefined;
  const isJson = first === OPEN_BRACE || first === OPEN_BRACKET;
  return isJson ? delimited(jsonObjectScanner(), jsonObjectIn, onMessage) : serverSentEvents(onMessage);
}

function serverSentEvents(onMessage: OnMessage): EventFraming {
  const allowance = new Allowance();
  const decoder = new StringDecoder();
  let heldBytes = 0;
  const parser = createParser({
    onEvent({ data }) {
      heldBytes = 0;
      onMessage(parseJson(data));
    },
  });
  return {
    push(chunk) {
      heldBytes += chunk.length;
      if (!allowance.hold(heldBytes)) throw new UnreadableBody();
      parser.feed(decoder.write(chunk));
    },
    end: () => parser.feed('\n\n'),
    release() {
      parser.reset();
      allowance.hold(0);
    },
  };
}

/** `lengthOf` gives the length of the first message, or 0 while that is incomplete. */
function delimited(
  lengthOf: (bytes: Buffer) => number,
  read: (bytes: Buffer) => unknown,
  onMessage: OnMessage,
): EventFraming {
  const buffer = new BodyBuffer();
  return {
    push(chunk) {
      buffer.push(chunk);
      let rest = buffer.bytes;
      for (let length = lengthOf(rest); length > 0; length = lengthOf(rest)) {
        onMessage(read(rest.subarray(0, length)));
        rest = rest.subarray(length);
      }
      if (rest.length < buffer.bytes.length) buffer.drop(buffer.bytes.length - rest.length);
    },
    end() {},
    release: () => buffer.release(),
  };
}

/**
 * Finds the end of each outermost JSON object, be it the whole body, a line of NDJSON or a member of the array that
 * Gemini streams without `alt=sse`. Each call resumes where the last one ran out of bytes.
 */
function jsonObjectScanner(): (bytes: Buffer) => number {
  let scanned = 0;
  let depth = 0;
  let isInString = false;
  return (bytes) => {
    while (scanned < bytes.length) {
      const byte = bytes[scanned++];
      if (byte === QUOTE) isInString = !isInString;
      else if (isInString) scanned += byte === BACKSLASH ? 1 : 0;
      else if (byte === OPEN_BRACE) depth++;
      else if (byte === CLOSE_BRACE && --depth === 0) {
        const length = scanned;
        scanned = 0;
        return length;
      }
    }
    return 0;
  };
}

/** Skips the bracket, comma or line break that may precede the object. */
function jsonObjectIn(bytes: Buffer): unknown {
  return parseJson(bytes.subarray(bytes.indexOf(OPEN_BRACE)).toString());
}

function awsEventLength(bytes: Buffer): number {
  if (bytes.length < AWS_PRELUDE_BYTES) return 0;
  const length = bytes.readUInt32BE(0);
  if (length < AWS_PRELUDE_BYTES + AWS_CHECKSUM_BYTES) throw new UnreadableBody();
  return length <= bytes.length ? length : 0;
}

/** Bedrock's `invoke` wraps each of the model's own events in base64. */
function awsEventPayload(event: Buffer): unknown {
  const payload = jsonObjectIn(event.subarray(AWS_PRELUDE_BYTES + event.readUInt32BE(4), -AWS_CHECKSUM_BYTES));
  const { bytes } = fieldsOf(payload);
  return typeof bytes === 'string' ? jsonObjectIn(Buffer.from(bytes, 'base64')) : payload;
}
