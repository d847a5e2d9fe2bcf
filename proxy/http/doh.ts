import type { Fields } from './exchange.ts';

const DOH_MEDIA_TYPE = /application\/(dns-message|dns-json|dns\+json|dns-udpwireformat|oblivious-dns-message)/i;
const MEDIA_TYPE_FIELD = /^(?:content-type|accept)$/i;
const DOH_PATH = /\/dns-query\/?$/i;
const JSON_API_PATH = /\/resolve\/?$/i;
const DNS_HEADER_BYTES = 12;

/** A standard query with one question, as RFC 8484 puts it in the `dns` parameter. */
function isEncodedQuery(parameter: string): boolean {
  const message = Buffer.from(parameter, 'base64url');
  return message.length > DNS_HEADER_BYTES && (message.readUInt8(2) & 0xf8) === 0 && message.readUInt16BE(4) === 1;
}

/** Whether a request is a DNS query: RFC 8484 on any path, or the JSON API of the large resolvers. */
export function isDoh(target: string, headers: Fields, method: string): boolean {
  for (let index = 0; index < headers.length; index += 2) {
    if (MEDIA_TYPE_FIELD.test(headers[index] as string) && DOH_MEDIA_TYPE.test(headers[index + 1] as string))
      return true;
  }
  const questionMark = target.indexOf('?');
  const path = questionMark === -1 ? target : target.slice(0, questionMark);
  // A package or a repository may be called `dns-query`, so the path counts only together with a question.
  const isDohPath = DOH_PATH.test(path);
  if (isDohPath && method === 'POST') return true;
  if (questionMark === -1) return false;
  const query = new URLSearchParams(target.slice(questionMark));
  return (
    (isDohPath && (query.has('dns') || query.has('name'))) ||
    isEncodedQuery(query.get('dns') ?? '') ||
    DOH_MEDIA_TYPE.test(query.get('ct') ?? '') ||
    (JSON_API_PATH.test(path) && /^[\w.-]+\.[a-z][\w-]*\.?$/i.test(query.get('name') ?? ''))
  );
}
