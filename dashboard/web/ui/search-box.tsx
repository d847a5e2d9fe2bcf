import { useEffect, useRef, useState } from 'preact/hooks';
import { navigate, route, withFilter } from '../state/route.ts';
import { Icon } from './icon.tsx';

/** A search may read a whole run, so it waits for a pause in the typing. */
const TYPING_PAUSE_MS = 200;

interface SearchBoxProps {
  /** The URL parameter that holds the text. */
  name: 'search' | 'host';
  label: string;
  placeholder: string;
}

export function SearchBox({ name, label, placeholder }: SearchBoxProps) {
  const applied = route.value[name] ?? '';
  const [typed, setTyped] = useState<string>();
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);
  useEffect(() => () => clearTimeout(timer.current), []);
  const type = (text: string) => {
    setTyped(text);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => {
      navigate(withFilter({ [name]: text }), { replace: true });
      setTyped(undefined);
    }, TYPING_PAUSE_MS);
  };
  return (
    <label class={`search-box ${name}`}>
      {name === 'search' && <Icon name="search" />}
      <input
        type="search"
        aria-label={label}
        placeholder={placeholder}
        spellcheck={false}
        value={typed ?? applied}
        onInput={(input) => type(input.currentTarget.value)}
      />
    </label>
  );
}
