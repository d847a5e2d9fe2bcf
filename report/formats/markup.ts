import { printable } from '../../core/text/printable.ts';

// XML has no way to write the last two, not even as references.
const SPECIAL = /[&<>"'\ufffe\uffff]/g;
const REPLACEMENTS: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;', "'": '&#39;' };

/** HTML or XML that is safe as it stands. Only `markup` makes one, so nothing reaches a page unescaped by oversight. */
class Markup {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

export type { Markup };

type Content = Markup | string | number | false | null | undefined | readonly Content[];

function render(content: Content): string {
  if (content instanceof Markup) return content.source;
  if (content === false || content === null || content === undefined) return '';
  if (typeof content === 'object') return content.map(render).join('');
  return printable(String(content)).replace(SPECIAL, (character) => REPLACEMENTS[character] ?? '\ufffd');
}

/** A template in which every value is text, in an element or in a quoted attribute. */
export function markup(literals: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(literals.map((literal, index) => literal + render(values[index])).join(''));
}

/** Text that keeps its line breaks. */
export function lines(text: string): Markup {
  return new Markup(text.split(/\r?\n/).map(render).join('\n'));
}
