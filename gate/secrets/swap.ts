import type { Duplex } from 'node:stream';
import { fieldValue, withoutFields } from '../../core/http-fields.ts';
import { canDecode, decodeInto } from './decoding.ts';
import { BASIC, type HeldSecret } from './held-secret.ts';
import { excerptStream, WidenedRange } from './range.ts';
import { Replacer } from './replacer.ts';
import { WebSocketFilter } from './websocket.ts';

/** These would let a reply hold the secret in a form in which it cannot be found. */
const HIDING_FIELDS = [
  'accept-encoding',
  'grpc-accept-encoding',
  'connect-accept-encoding',
  'sec-websocket-extensions',
];
/** Media types whose messages are framed by lengths. */
const FRAMED_TYPE = /^application\/(grpc|connect\+|.*proto)/i;
/** A short value may be among these numbers by chance, and a reply with a placeholder there could not be read. */
const FRAMING_FIELD = /^content-(?:length:\d+|range:bytes (?:\d+-\d+|\*)\/(?:\d+|\*))$/i;

export interface SwappedResponse {
  status: number;
  headers: string[];
  /** The reply's body must go through this. After a 101 it takes all that the server sends. */
  body?: Duplex;
}

export interface SwapParts {
  /** The secrets that this request carries. */
  toSend: readonly HeldSecret[];
  /** All that the host may know. */
  toHide: readonly HeldSecret[];
  method: string;
  /** The reply is in a content coding that cannot be undone, so it is searched only as it is. */
  onUnknownCoding(): void;
}

/**
 * Puts real values into one request to a secret's host, and takes them out of its reply. Every reply of such a host is
 * searched, since a server may repeat what an earlier request told it.
 */
export class SecretSwap {
  readonly #parts: SwapParts;
  readonly #echoes: [string, string][];
  #replacer: Replacer | undefined;
  #range: WidenedRange | undefined;

  constructor(parts: SwapParts) {
    this.#parts = parts;
    this.#echoes = parts.toHide.flatMap((secret) => secret.echoes);
  }

  /** Takes the request as it would go upstream. */
  request(target: string, fields: readonly string[]): { target: string; headers: string[] } {
    const { toSend } = this.#parts;
    const dropped = toSend.length > 0 ? [...HIDING_FIELDS, 'range'] : HIDING_FIELDS;
    const headers = withoutFields(fields, dropped).map((text, index) => (index % 2 === 1 ? this.#swapped(text) : text));
    headers.push('Accept-Encoding', 'identity');
    if (toSend.length > 0) headers.push(...this.#rangeField(fieldValue(fields, 'range')));
    return { target: toSend.reduce((swapped, secret) => secret.inTarget(swapped), target), headers };
  }

  response(status: number, fields: readonly string[]): SwappedResponse {
    const replacer = this.#echoReplacer();
    const headers = this.fields(fields);
    if (status === 101) {
      const isWebSocket = fieldValue(fields, 'upgrade')?.toLowerCase() === 'websocket';
      return { status, headers, body: isWebSocket ? new WebSocketFilter(replacer) : replacer.stream('interactive') };
    }
    const isEmpty = status === 204 || status === 304 || fieldValue(fields, 'content-length') === '0';
    if (isEmpty || this.#parts.method === 'HEAD') return { status, headers };

    const codings = codingsOf(fields);
    // Servers also write words that are no coding here, such as `UTF-8` or `aws-chunked`.
    if (!codings.every(canDecode)) this.#parts.onUnknownCoding();
    if (codings.some(canDecode)) {
      // Only a range that covers all of a compressed body can be decoded, and the result is then no range.
      const plain = withoutFields(headers, ['content-length', 'content-encoding', 'content-range']);
      const body = decodeInto(codings, replacer.stream('text'));
      return { status: status === 206 ? 200 : status, headers: plain, body };
    }
    if (status === 206) return this.#partial(headers);
    if (FRAMED_TYPE.test(fieldValue(fields, 'content-type') ?? '')) {
      return { status, headers, body: replacer.stream('interactive') };
    }
    const framing = replacer.keepsLength ? headers : withoutFields(headers, ['content-length']);
    return { status, headers: framing, body: replacer.stream('text') };
  }

  /** Swaps echoes back in texts of the reply other than its body, such as trailers. */
  fields(texts: readonly string[]): string[] {
    return texts.map((text, index) => {
      const replaced = this.#echoReplacer().replace(text);
      return replaced !== text && FRAMING_FIELD.test(`${texts[index - 1]}:${text}`) ? text : replaced;
    });
  }

  #swapped(text: string): string {
    const swapped = this.#parts.toSend.reduce((value, secret) => secret.inField(value), text);
    const [sent, given] = [BASIC.exec(swapped)?.[2], BASIC.exec(text)?.[2]];
    if (sent && given && sent !== given) this.#echoes.push([sent, given]);
    return swapped;
  }

  /** Other units than bytes count items, as in paging, and cannot cut a value. */
  #rangeField(wanted: string | undefined): string[] {
    if (wanted === undefined) return [];
    if (!/bytes/i.test(wanted)) return ['Range', wanted];
    if (this.#parts.method === 'GET') this.#range = WidenedRange.of(wanted, this.#echoReplacer().longest);
    return this.#range ? ['Range', this.#range.field] : [];
  }

  #partial(headers: string[]): SwappedResponse {
    const replacer = this.#echoReplacer();
    const excerpt = this.#range?.excerptOf(fieldValue(headers, 'content-range'));
    if (!excerpt) return { status: 206, headers, body: replacer.stream('binary') };
    const framing = ['Content-Range', excerpt.contentRange, 'Content-Length', String(excerpt.length)];
    return {
      status: excerpt.status,
      headers: [...withoutFields(headers, ['content-range', 'content-length', 'content-digest']), ...framing],
      body: excerptStream(excerpt, replacer.converter('binary')),
    };
  }

  #echoReplacer(): Replacer {
    this.#replacer ??= new Replacer(this.#echoes);
    return this.#replacer;
  }
}

function codingsOf(fields: readonly string[]): string[] {
  return fields
    .filter((_, index) => index % 2 === 1 && fields[index - 1]?.toLowerCase() === 'content-encoding')
    .flatMap((list) => list.toLowerCase().match(/[^,\s]+/g) ?? [])
    .filter((coding) => coding !== 'identity');
}
