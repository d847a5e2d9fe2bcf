// How an origin is known. Stored runs and users' scripts hold these names: add to them, never rename.

/** `direct`: something said so. `inferred`: it follows from order and ancestry. `none`: the origin is unknown. */
export type Strength = 'direct' | 'inferred' | 'none';

export const EVIDENCE = {
  'proxy-user': ['direct', 'The client declared its origin in its proxy user name.'],
  listener: ['direct', 'The client came through a listener that declares the origin.'],
  'tool-marker': ['direct', 'The process, or one above it, has the mark that the runtime puts on its tools.'],
  'tool-input': ['direct', 'The model asked for a tool call whose input names this host.'],
  'tool-command': ['direct', 'The process, or one above it, runs the command of a tool call.'],
  hook: ['direct', "The runtime's hook announced a tool call that names this host."],

  'before-model': ['inferred', 'The model had not answered yet, so no tool can have run.'],
  'started-before-model': ['inferred', 'The process was started for this job before the model first answered.'],
  'started-after-model': ['inferred', 'The process was started after the model first answered, as a tool is.'],
  'model-call': ['inferred', 'The runtime itself was calling a model.'],
  'host-used-before': ['inferred', 'The same process already used this host when no tool could have.'],
  'known-unasked': ['inferred', "The runtime's profile lists this as something that it does unasked."],
  'during-tool-call': [
    'inferred',
    'A tool call was open that works through this process or server, or that left the process behind.',
  ],
  'between-tool-calls': ['inferred', 'No tool call was open, and none had left this process behind.'],
  'outside-tool-calls': ['inferred', 'The tool calls that were open do their work elsewhere.'],

  'no-process': ['none', 'Nothing was declared, and the process was not looked up or not found.'],
  'no-model-host': ['none', 'No model host is known, so timing proves nothing.'],
  'own-process': ['none', "The runtime's own process did it, which an in-process tool may have asked for."],
  'helper-process': [
    'none',
    'The process looks like an MCP server or a hook, which works for runtime and agent alike.',
  ],
  'long-lived-child': ['none', 'The process dates from start-up, but may since have been given work by a tool.'],
  'unmarked-child': ['none', 'The process was started after the model answered, and nothing shows whether for a tool.'],
  'inherited-label': ['none', 'The client declares the runtime, but may be a tool that inherited the label.'],
  'outside-runtime': ['none', 'The process belongs to no runtime whose start outgate saw.'],
  step: ['none', 'A criterion or a scenario step made it, and neither the agent nor its runtime.'],
  'unclear-timing': ['none', 'It is not clear whether the model had answered by then.'],
} as const satisfies Record<string, readonly [Strength, string]>;

export type Evidence = keyof typeof EVIDENCE;

/** Takes any text, since a run stored by a later release may hold names that this one lacks. */
export function describeEvidence(name: string): { strength: Strength; sentence: string } {
  const [strength, sentence] = Object.hasOwn(EVIDENCE, name) ? EVIDENCE[name as Evidence] : (['none', name] as const);
  return { strength, sentence };
}
