// Command lines are recorded and exported, and agents put secrets in them. What can be recognised is masked.
import { clip } from '../../core/text/format.ts';

const MASK = '***';

/** Enough for a long install line or a short script, and small beside an event's other fields. */
export const MAX_COMMAND_LENGTH = 1000;
/** Bounds the work. What lies beyond is dropped, never shown. */
const MAX_SCANNED_LENGTH = 8000;
/** `bash -c "ssh host 'sh -c …'"`. Text quoted deeper than this is masked whole. */
const MAX_NESTING = 4;

const SECRET_NAME =
  /pass(?:w|phrase|$|[_-])|pwd|^-*pw$|extraheader|secret|sess(?:ion)?id|token(?!s|iz)|credential|cookie|auth(?!or(?!iz))|bearer|signature|(?:api|access|private|[_.-]|^)key(?:$|[_-])|[_-](?:pat|dsn)$/i;
const PAYLOAD_FLAG =
  /^--(?:expand-)?(data(-\w+)?|json|variable|form(-string)?|(proxy-)?(header|user)|headers|url-query|(post|body)-data|body|(raw-)?field|from-literal)$/;
const HTTP_CLIENT = /^(curl|https?|xh|gh|grpcurl|hey|ab)$/;
/** HTTPie and xh take `name=value` for a field of the body, and `name==value` for one of the query. */
const TAKES_FIELDS = /^(https?|xh)$/;

/** Short flags mean something else in every program, so they count only after the program's name. */
const SECRET_LETTERS: [program: RegExp, letters: string][] = [
  [/^curl$/, 'dHFuUbE'],
  [/^gh$/, 'fFH'],
  [/^(https?|xh|redis-cli)$/, 'a'],
  [/^(mysql\w*|mariadb\S*|sshpass|mongo\w*|twine|login)$/, 'p'],
  [/^(sqlcmd|zip|unzip|mosquitto_\w+)$/, 'P'],
  [/^ldap\w+$/, 'w'],
  [/^(smbclient|lftp)$/, 'uU'],
];

/** Most words: too short and plain to hold any of the patterns below. */
const HARMLESS = /^[a-z./-]{0,18}$/i;
const URL_CREDENTIALS = /(:\/\/)(?:[^\s/]*|[\w.%-]+:(?!\d+\/)[^\s@]{1,200})@/g;
const BARE_CREDENTIALS = /(^|[\s=])(?!npm:|jsr:)[\w.%-]+:[^\s/]{1,200}@(?=[\w[])/g;
const QUERY = /((?::\/\/|\w\.[a-z]{2,24}(?=[:/?])|localhost)[^\s?#]{0,2000}[?#])[^\s]+/gi;
/** After an address, a short name or `$URL`, only its own shape gives a query away. */
const BARE_QUERY = /([^\s?]\?)[\w.%[\]-]{1,64}=\S*/g;
const URL_WITH_QUERY = /^(["']?)\w+:\/\/[^\s?#]*[?#]/;
const WEBHOOK_PATH = /(\/(?:bot(?=\d+:)|services\/(?=T[A-Z0-9]+\/)|api\/webhooks\/))[\w:/-]+/g;
const AUTHORIZATION = /\b(Bearer|Basic) +[\w.~+/=-]{6,}/g;
const KNOWN_TOKEN =
  /\b(?:(?:sk|pk|rk|xai|gsk|hf|npm|pypi|glpat|gh[pousr]|github_pat|xox[a-z])[-_][\w-]{16,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w.-]+|\d{6,12}:[\w-]{30,})/g;
const LONG_WORD = /[A-Za-z0-9+_]{32,}={0,2}/g;
/** `NAME=value`, `name: value` and `"name": "value"`, wherever they stand. */
const NAMED_VALUE = /(?<![\w.-])([\w.-]{1,64})(\\?["']?\]?\s{0,3}[=:](?!=|\/\/)\s{0,3})/g;
const VALUE = /^(?:\\?"[^"]*"?|'[^']*'?|(?:(?:Bearer|Basic|token) +)?[^\s,;&]+)/i;
/** A shell word, with its quotes. An open quote runs to the end. */
const SHELL_WORD = /(?:\\[\s\S]?|"(?:\\[\s\S]?|[^"\\])*"?|'[^']*'?|[<>]&|&>|[^\s"'\\;|&()`])+/g;
const QUOTED = /"((?:\\[\s\S]?|[^"\\])*)("?)|'([^']*)('?)/g;

/** Programs whose standard input is a request's body or a password. */
const TAKES_SECRETS = /(?:^|[\s/(])(?:curl|https?|xh|gh|chpasswd|sudo +-S)(?:\s|$)|-stdin\b|--with-token/;
const PRINTED_INTO_PIPE = /\b((?:echo|printf) )(?:'[^']*'|"(?:\\.|[^"\\])*"|[^|;&\n'"])+\|(?=([^|;&\n]*))/gs;
const HERE_STRING = /^(.*?<<< *)(?:'[^']*'?|"(?:\\[\s\S]|[^"\\])*"?|\S+)(?=(.*))/gm;
/** A here-document that was cut short runs to the end. */
const HERE_DOCUMENT = /^(.*?(?<!<)<<-? *\\?["']?(\w+).*\n)[\s\S]*?(?=^\s*\2\b|$(?![\s\S]))/gm;

/** One bounded line, quoted as a shell would need it, with everything that looks secret replaced by `***`. */
export function maskCommand(argv: readonly string[]): string {
  const maskNext = wordMasker();
  const words: string[] = [];
  let budget = MAX_SCANNED_LENGTH;
  // A process that has set its title has its words in the first argument.
  const isTitle = argv.length === 1;
  for (const word of argv) {
    if (budget <= 0) break;
    const masked = maskNext(word.slice(0, budget), (text) => maskScript(text, 1));
    words.push(isTitle ? masked : quote(masked));
    budget -= word.length + 1;
  }
  return clip(words.join(' ') + (budget < -1 ? '…' : ''), MAX_COMMAND_LENGTH);
}

/** Masks the words of one command in turn: a flag decides about the word after it. */
function wordMasker(): (word: string, maskInside: (text: string) => string) => string {
  let letters = '';
  let takesHeaders = false;
  let takesFields = false;
  let valueIsSecret = false;
  let previous = '';
  return (word, maskInside) => {
    const isScript = /^(-[a-z]*c|eval)$/.test(previous);
    previous = word;
    const wasAnnounced = valueIsSecret;
    valueIsSecret = false;
    if (wasAnnounced && !word.startsWith('--')) return MASK;

    const bare = word.replace(/^["']|["']$/g, '');
    const [, flag, equals] = /^(--?[\w.-]+)(=|$)/.exec(bare) ?? [];
    if (flag && (PAYLOAD_FLAG.test(flag) || (SECRET_NAME.test(flag) && !/^--no-|-(stdin|file)$/.test(flag)))) {
      valueIsSecret = !equals;
      return equals ? `${flag}=${MASK}` : word;
    }
    const [cluster] = (letters && new RegExp(`^-[a-zA-WYZ]*?[${letters}]`).exec(bare)) || [];
    if (cluster) {
      valueIsSecret = cluster === bare;
      return valueIsSecret ? word : cluster + MASK;
    }
    const [, assigned] = /^([\w.-]+)=[^=]/.exec(bare) ?? [];
    // `sh -c 'TOKEN=a curl …'` goes on after the value, and `git -c http.extraHeader='a b'` does not.
    if (assigned && (!isScript || assigned.includes('.')) && SECRET_NAME.test(assigned)) return `${assigned}=${MASK}`;
    if (takesHeaders && /^[A-Z][\w-]*:(?!\/\/)./.test(bare)) return MASK;
    const [field] = (takesFields && /^[\w.[\]-]+(==|:?=)/.exec(bare)) || [];
    if (field) return field + MASK;
    // A query that is one word may hold spaces.
    const [url, opening = ''] = URL_WITH_QUERY.exec(word) ?? [];
    if (url) return maskText(url.slice(0, -1)) + url.slice(-1) + MASK + opening;

    // Any word may be the program, as after `sudo`. Letters are only added, since a URL may also end in `/login`.
    const name = bare.slice(bare.lastIndexOf('/') + 1).replace(/\.exe$/, '');
    const more = SECRET_LETTERS.find(([program]) => program.test(name))?.[1] ?? '';
    if (!letters.includes(more)) letters += more;
    takesHeaders ||= HTTP_CLIENT.test(name);
    takesFields ||= TAKES_FIELDS.test(name);
    // `aws configure set aws_secret_access_key VALUE`, `npm config set _authToken VALUE`
    valueIsSecret = /^(?=.*_)[\w/.:-]*(token|secret|password|_key)$/i.test(bare.slice(-200));
    return maskInside(word);
  };
}

function maskScript(text: string, depth: number): string {
  if (!/[\s"']/.test(text)) return maskText(text);
  if (depth > MAX_NESTING) return MASK;
  const script = maskInput(text);
  let maskNext = wordMasker();
  let end = 0;
  const masked = script.replace(SHELL_WORD, (word, offset: number) => {
    if (word === '\\\n') return word;
    if (/[;|&\n]/.test(script.slice(end, offset).replace('\\\n', ''))) maskNext = wordMasker();
    end = offset + word.length;
    return maskNext(word, (text) => maskQuoted(text, depth));
  });
  return maskText(masked);
}

/** What a script feeds to a program's standard input is as secret as the same text in a flag. */
function maskInput(script: string): string {
  const ifSecret = (command: string, masked: string, plain: string) => (TAKES_SECRETS.test(command) ? masked : plain);
  const piped = script.replace(PRINTED_INTO_PIPE, (all, lead, reader) => ifSecret(reader, `${lead}${MASK} |`, all));
  if (!piped.includes('<<')) return piped;
  return piped
    .replace(HERE_STRING, (all, lead, rest) => ifSecret(lead + rest, lead + MASK, all))
    .replace(HERE_DOCUMENT, (all, line) => ifSecret(line, `${line}${MASK}\n`, all));
}

function maskQuoted(word: string, depth: number): string {
  // A script that quotes a script spells the inner quotes '\'' or '"'"'. Read as one text, its flags meet their values.
  const [, whole] = /^'(.*'(?:\\'|"'")'.*)'$/s.exec(word) ?? [];
  if (whole) return `'${maskScript(whole.replace(/'(?:\\'|"'")'/g, "'"), depth + 1)}'`;
  return word.replace(QUOTED, (_, double?: string, doubleEnd?: string, single?: string, singleEnd?: string) =>
    double === undefined
      ? `'${maskScript(single ?? '', depth + 1)}${singleEnd}`
      : `"${maskScript(double.replaceAll('\\"', '"'), depth + 1)}${doubleEnd}`,
  );
}

function maskText(text: string): string {
  if (HARMLESS.test(text)) return text;
  const masked = text
    .replace(URL_CREDENTIALS, `$1${MASK}@`)
    .replace(BARE_CREDENTIALS, `$1${MASK}@`)
    .replace(QUERY, maskQuery)
    .replace(BARE_QUERY, maskQuery)
    .replace(WEBHOOK_PATH, `$1${MASK}`)
    .replace(AUTHORIZATION, `$1 ${MASK}`)
    .replace(KNOWN_TOKEN, MASK)
    .replace(LONG_WORD, (word) => (/\d/.test(word) && /[a-z]/i.test(word) ? MASK : word));
  return maskNamedValues(masked);
}

/** Keeps the quotes and brackets that close around the URL. */
function maskQuery(url: string, start: string): string {
  return start + MASK + (/["');]*$/.exec(url.slice(-8))?.[0] ?? '');
}

function maskNamedValues(text: string): string {
  let masked = '';
  let copied = 0;
  for (const { 0: lead, 1: name = '', index } of text.matchAll(NAMED_VALUE)) {
    if (index < copied || !SECRET_NAME.test(name)) continue;
    const start = index + lead.length;
    const [value] = VALUE.exec(text.slice(start)) ?? [];
    // `auth.example.com:443` is no secret.
    if (!value || (name.includes('.') && /^\d{1,5}(\/|$)/.test(value))) continue;
    masked +=
      text.slice(copied, start) +
      MASK +
      (value.startsWith(MASK) ? value.slice(MASK.length).replace(/[^"')]/g, '') : '');
    copied = start + value.length;
  }
  return masked + text.slice(copied);
}

function quote(word: string): string {
  if (/^[^\s"'\\;|&()$`]+$/.test(word)) return word;
  return word.includes("'") && !word.includes('"') ? `"${word}"` : `'${word.replaceAll("'", "'\\''")}'`;
}
