// What a script feeds to a program's standard input is as secret as the same text in a flag.

/** An HTTP client's input is a request body, and the others read a password. */
const TAKES_SECRETS = /(?:^|[\s/(])(?:curl|https?|xh|gh|chpasswd|sudo +-S)(?:\s|$)|-stdin\b|--with-token/;
const PRINTED_INTO_PIPE = /\b((?:echo|printf) )(?:'[^']*'|"(?:\\.|[^"\\])*"|[^|;&\n'"])+\|(?=([^|;&\n]*))/gs;
const HERE_STRING = /^(.*?<<< *)(?:'[^']*'?|"(?:\\[\s\S]|[^"\\])*"?|\S+)(?=(.*))/gm;
/** One that was cut short runs to the end. */
const HERE_DOCUMENT = /^(.*?(?<!<)<<-? *\\?["']?(\w+).*\n)[\s\S]*?(?=^\s*\2\b|$(?![\s\S]))/gm;

export function maskInput(script: string, mask: string): string {
  const ifSecret = (command: string, masked: string, plain: string) => (TAKES_SECRETS.test(command) ? masked : plain);
  const piped = script.replace(PRINTED_INTO_PIPE, (all, lead, reader) => ifSecret(reader, `${lead}${mask} |`, all));
  if (!piped.includes('<<')) return piped;
  return piped
    .replace(HERE_STRING, (all, lead, rest) => ifSecret(lead + rest, lead + mask, all))
    .replace(HERE_DOCUMENT, (all, line) => ifSecret(line, `${line}${mask}\n`, all));
}
