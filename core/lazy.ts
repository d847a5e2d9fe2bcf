// Code and data that are loaded at their first use, to keep the start short, and can all be loaded early on demand.

const notYetLoaded = new Set<() => unknown>();

/** Returns a function that loads once, and from then on gives the same result. Call this at the top of a module. */
export function lazy<Loaded>(load: () => Loaded): () => Loaded {
  let loaded: { value: Loaded } | undefined;
  const get = (): Loaded => {
    notYetLoaded.delete(get);
    loaded ??= { value: load() };
    return loaded.value;
  };
  notYetLoaded.add(get);
  return get;
}

/**
 * For a process whose files may change under it. Code that it loaded later would be missing, or would be another's.
 * The loop also reaches what the modules that it loads have put off in their turn.
 */
export async function loadEverything(): Promise<void> {
  for (const get of notYetLoaded) await get();
}
