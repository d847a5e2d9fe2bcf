import { useEffect, useState } from 'preact/hooks';

/** One value that the whole page shares. */
export class Cell<Value> {
  #value: Value;
  readonly #watchers = new Set<() => void>();

  constructor(value: Value) {
    this.#value = value;
  }

  get value(): Value {
    return this.#value;
  }

  set value(value: Value) {
    this.#value = value;
    for (const watcher of this.#watchers) watcher();
  }

  watch(watcher: () => void): () => void {
    this.#watchers.add(watcher);
    return () => this.#watchers.delete(watcher);
  }
}

export function useCell<Value>(cell: Cell<Value>): Value {
  const [, setSeen] = useState(cell.value);
  useEffect(() => {
    const update = () => setSeen(cell.value);
    update();
    return cell.watch(update);
  }, [cell]);
  return cell.value;
}
