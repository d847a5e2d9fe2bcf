// Cuts the body of a reply into its JSON messages.
import { StringDecoder } from 'node:string_decoder';
import { createParser } from 'eventsource-parser';
import { fieldsOf, parseJson } from '../json.ts';
import { Allowance, BodyBuffer, UnreadableBody } from './body.ts';

const NEWLINE = 0x0a;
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

/** Some servers stream events with no content type, so the first byte tells JSON from server-sent events. */
export function framingFor(contentType: string, firstChunk: Buffer, onMessage: OnMessage): EventFraming {
  if (contentType.includes('amazon.eventstream')) return delimited(awsEventLength, awsEventPayload, onMessage);
  if (/ndjson|jsonl/.test(contentType)) return delimited((bytes) => bytes.indexOf(NEWLINE) + 1, jsonIn, onMessage);
  const isJson = contentType.includes('json') || /^\s*[{[]/.test(firstChunk.toString('latin1', 0, 64));
  return isJson ? delimited(() => 0, jsonIn, onMessage) : serverSentEvents(onMessage);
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

/** `lengthOf` gives the length of the first message, or 0 while that is not whole. What is left at the end is one too. */
function delimited(
  lengthOf: (bytes: Buffer) => number,
  read: (bytes: Buffer) => unknown,
  onMessage: OnMessage,
): EventFraming {
  const buffer = new BodyBuffer();
  // Without `alt=sse`, Gemini streams its messages as one array.
  const emit = (bytes: Buffer) => {
    for (const message of [read(bytes)].flat()) onMessage(message);
  };
  return {
    push(chunk) {
      buffer.push(chunk);
      let rest = buffer.bytes;
      for (let length = lengthOf(rest); length > 0; length = lengthOf(rest)) {
        emit(rest.subarray(0, length));
        rest = rest.subarray(length);
      }
      if (rest.length < buffer.bytes.length) buffer.drop(buffer.bytes.length - rest.length);
    },
    end() {
      if (buffer.bytes.length > 0) emit(buffer.bytes);
    },
    release: () => buffer.release(),
  };
}

function jsonIn(bytes: Buffer): unknown {
  return parseJson(bytes.toString());
}

function awsEventLength(bytes: Buffer): number {
  if (bytes.length < AWS_PRELUDE_BYTES) return 0;
  const length = bytes.readUInt32BE(0);
  if (length < AWS_PRELUDE_BYTES + AWS_CHECKSUM_BYTES) throw new UnreadableBody();
  return length <= bytes.length ? length : 0;
}

/** Bedrock's `invoke` wraps each of the model's own events in base64. */
function awsEventPayload(event: Buffer): unknown {
  const payload = jsonIn(event.subarray(AWS_PRELUDE_BYTES + event.readUInt32BE(4), -AWS_CHECKSUM_BYTES));
  const { bytes } = fieldsOf(payload);
  return typeof bytes === 'string' ? jsonIn(Buffer.from(bytes, 'base64')) : payload;
}
