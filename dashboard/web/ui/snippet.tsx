import { useRef, useState } from 'preact/hooks';
import { Icon } from './icon.tsx';

const CONFIRMATION_MS = 2000;

/** Shows text with a button that copies it. */
export function Snippet({ text, what, disabled }: { text: string; what: string; disabled?: boolean }) {
  const block = useRef<HTMLPreElement>(null);
  const [result, setResult] = useState<'Copied' | 'Selected'>();
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      setResult('Copied');
    } catch {
      // Browsers give no clipboard to a page that came over plain HTTP from another machine.
      if (block.current) getSelection()?.selectAllChildren(block.current);
      setResult('Selected');
    }
    setTimeout(() => setResult(undefined), CONFIRMATION_MS);
  };
  return (
    <div class="snippet">
      <pre ref={block}>{text}</pre>
      <button type="button" class="button" disabled={disabled} onClick={copy} aria-live="polite">
        <Icon name={result ? 'check' : 'copy'} />
        {result ?? 'Copy'}
        <span class="visually-hidden"> {what}</span>
      </button>
    </div>
  );
}
