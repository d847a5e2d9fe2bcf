import { Duplex, pipeline, Transform } from 'node:stream';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';
import { BASIC, type HeldSecret } from './held-secret.ts';
import { Replacer } from './replacer.ts';

/** These would let a reply hold the secret in a form in which it cannot be found. */
const HIDING_FIELDS = ['accept-encoding', 'grpc-accept-encoding', 'sec-websocket-extensions'];
/** A reply in ranges could echo the secret a piece at a time. */
const RANGE_FIELDS = ['range', 'if-range'];
// A reply that ends early is the transport's to report, and an empty one is no error.
const DECODERS: Record<string, () => Transform> = {
  gzip: () => createUnzip({ finishFlush: constants.Z_SYNC_FLUSH }),
  'x-gzip': () => createUnzip({ finishFlush: constants.Z_SYNC_FLUSH }),
  deflate: () => createUnzip({ finishFlush: constants.Z_SYNC_FLUSH }),
  br: () => createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH }),
};

function valuesOf(fields: readonly string[], name: string): string[] {
  return fields.filter((_, index) => index % 2 === 1 && fields[index - 1]?.toLowerCase() === name);
}

function without(fields: readonly string[], names: readonly string[]): string[] {
  return fields.filter((_, index) => !names.includes(fields[index - (index % 2)]?.toLowerCase() ?? ''));
}

/**
 * Puts real values into one request to a secret's host, and takes them out of its reply. Every reply of such a host is
 * searched, since a server may repeat what an earlier request told it. Fields are names and values in turn.
 */
export class SecretSwap {
  readonly #toSend: readonly HeldSecret[];
  readonly #method: string;
  #echoes: [string, string][];
  #replacer: Replacer | undefined;

  /** `toSend` are the secrets that this request carries, and `toHide` all that the host may know. */
  constructor(toSend: readonly HeldSecret[], toHide: readonly HeldSecret[], method: string) {
    this.#toSend = toSend;
    this.#method = method;
    this.#echoes = toHide.flatMap((secret) => secret.echoes);
  }

  /** Takes the request as it would go upstream. */
  request(target: string, fields: readonly string[]): { target: string; headers: string[] } {
    const dropped = this.#toSend.length > 0 ? [...HIDING_FIELDS, ...RANGE_FIELDS] : HIDING_FIELDS;
    const headers = without(fields, dropped).map((text, index) => (index % 2 === 1 ? this.#swapped(text) : text));
    headers.push('Accept-Encoding', 'identity');
    return { target: this.#toSend.reduce((swapped, secret) => secret.inTarget(swapped), target), headers };
  }

  /** The reply's body must go through `body`, and be framed by the returned fields. After a 101 it takes the frames. */
  response(status: number, fields: readonly string[]): { headers: string[]; body: Duplex | undefined } {
    const replacer = this.#echoReplacer();
    const headers = this.fields(fields);
    if (status === 101) return { headers, body: replacer.stream(true) };
    if (this.#method === 'HEAD' || status === 204 || status === 304) return { headers, body: undefined };

    const codings = valuesOf(fields, 'content-encoding')
      .flatMap((list) => list.toLowerCase().split(','))
      .map((coding) => coding.trim())
      .filter((coding) => coding !== '' && coding !== 'identity');
    if (codings.length > 0) return this.#decoded(headers, codings);
    const isFramed = /^application\/(grpc|connect\+|.*proto)/i.test(valuesOf(fields, 'content-type')[0] ?? '');
    const keepsLength = isFramed || replacer.keepsLength;
    return { headers: keepsLength ? headers : without(headers, ['content-length']), body: replacer.stream(isFramed) };
  }

  /** Swaps echoes back in texts of the reply other than its body, such as trailers. */
  fields(texts: readonly string[]): string[] {
    return texts.map((text) => this.#echoReplacer().replace(text));
  }

  #swapped(text: string): string {
    const swapped = this.#toSend.reduce((value, secret) => secret.inField(value), text);
    const [sent, given] = [BASIC.exec(swapped)?.[2], BASIC.exec(text)?.[2]];
    if (sent && given && sent !== given) this.#echoes = [...this.#echoes, [sent, given]];
    return swapped;
  }

  #echoReplacer(): Replacer {
    this.#replacer ??= new Replacer(this.#echoes);
    return this.#replacer;
  }

  /** Handles a server that compresses although it was asked not to. */
  #decoded(headers: string[], codings: string[]): { headers: string[]; body: Duplex | undefined } {
    const [coding = ''] = codings;
    const decoder = codings.length === 1 && Object.hasOwn(DECODERS, coding) ? DECODERS[coding]?.() : undefined;
    if (!decoder) {
      const error = new Error('the reply is in a coding that cannot be searched for the secret');
      return { headers, body: new Transform({ transform: (_chunk, _encoding, done) => done(error) }) };
    }
    const readable = pipeline(decoder, this.#echoReplacer().stream(false), () => {});
    const body = Duplex.from({ writable: decoder, readable });
    return { headers: without(headers, ['content-length', 'content-encoding']), body };
  }
}
