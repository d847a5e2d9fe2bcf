import type { DecisionEvent, ProcessInfo, ToolCall } from './event.ts';

/** Whether two events for one host differ in nothing but time and count. Much faster than comparing keys built from them. */
export function areTwins(a: DecisionEvent, b: DecisionEvent): boolean {
  return (
    a.port === b.port &&
    a.queryType === b.queryType &&
    a.path === b.path &&
    a.channel === b.channel &&
    a.verdict === b.verdict &&
    a.reason === b.reason &&
    a.rule === b.rule &&
    a.address === b.address &&
    a.protocol === b.protocol &&
    a.origin === b.origin &&
    a.evidence === b.evidence &&
    a.category === b.category &&
    a.client === b.client &&
    a.source === b.source &&
    a.method === b.method &&
    a.searchSuffix === b.searchSuffix &&
    a.sni === b.sni &&
    a.detail === b.detail &&
    a.startup === b.startup &&
    isSameProcess(a.process, b.process) &&
    isSameCall(a.tool, b.tool)
  );
}

function isSameProcess(a: ProcessInfo | undefined, b: ProcessInfo | undefined): boolean {
  return a === b || (a?.pid === b?.pid && a?.command === b?.command && a?.parents[0]?.pid === b?.parents[0]?.pid);
}

function isSameCall(a: ToolCall | undefined, b: ToolCall | undefined): boolean {
  return a === b || (a?.name === b?.name && a?.id === b?.id && a?.turn === b?.turn && a?.session === b?.session);
}
