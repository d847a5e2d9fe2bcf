import { once } from 'node:events';
import type { Command } from 'commander';
import { publicEvent } from '../../core/public-event.ts';
import { formatBytes, plural } from '../../core/text/format.ts';
import { printable, printableJson } from '../../core/text/printable.ts';
import { eventText, localDate } from '../../log/event-text.ts';
import type { Filter } from '../../store/filter.ts';
import { follow } from '../../store/follow.ts';
import type { RunReader, StoredEvent } from '../../store/reader.ts';
import { Store } from '../../store/store.ts';
import { type EventFilterFlags, eventFilterFlags, filterOf } from '../event-filter-flags.ts';
import { dataFlag, flag, runFlag } from '../flags.ts';
import { lastFlag } from '../last-flag.ts';

const CHUNK_CHARACTERS = 2 ** 16;

interface Flags extends EventFilterFlags {
  data: string;
  run: string;
  json?: boolean;
  follow?: boolean;
  last?: number;
}

export function define(command: Command): void {
  const flags = [
    dataFlag(),
    runFlag(),
    flag('--json', 'print JSON Lines'),
    flag('-f, --follow', 'keep printing new events until the run ends'),
    lastFlag('events'),
    ...eventFilterFlags(),
  ];
  for (const option of flags) command.addOption(option);
  command.action(listEvents);
}

async function listEvents(flags: Flags): Promise<void> {
  const filter = filterOf(flags);
  const reader = new Store(flags.data).open(flags.run);
  try {
    const printCaveats = caveatPrinter(reader);
    printCaveats();
    const afterId = flags.last === undefined ? 0 : idBeforeLast(reader, filter, flags.last);
    const line = flags.json ? (event: StoredEvent) => printableJson(publicEvent(event)) : readableLines();
    let printed = 0;
    for await (const events of flags.follow ? follow(reader, filter, afterId) : [reader.eachEvent(filter, afterId)]) {
      printed += await print(events, line);
    }
    printCaveats();
    if (printed === 0 && !flags.json) {
      console.error(`outgate: run ${reader.file.id} has no ${reader.lastEventId() > 0 ? 'matching ' : ''}events.`);
    }
  } finally {
    reader.close();
  }
}

function idBeforeLast(reader: RunReader, filter: Filter, count: number): number {
  return reader.events({ filter, order: 'newest', skip: count, limit: 1 })[0]?.id ?? 0;
}

/** On standard error, so that what is piped holds events alone. */
function caveatPrinter(reader: RunReader): () => void {
  const printed = new Set<string>();
  return () => {
    const { id, name = id } = reader.run();
    for (const caveat of caveatsOf(reader)) {
      if (!printed.has(caveat)) console.error(`outgate: run ${printable(name)}: ${caveat}.`);
      printed.add(caveat);
    }
  };
}

/** Lines carry only the time of day, so the date is given wherever it is not today's or that of the line above. */
function readableLines(): (event: StoredEvent) => string {
  let date = localDate(Date.now());
  return (event) => {
    const { time, channel, bytesSent, bytesReceived = 0, ended } = event;
    const heading = localDate(time) === date ? '' : `${localDate(time)}\n`;
    date = localDate(time);
    if (bytesSent === undefined || channel === 'dns') return heading + eventText(event);
    const traffic = `${formatBytes(bytesSent)} sent, ${formatBytes(bytesReceived)} received${ended ? '' : ' so far'}`;
    return heading + eventText(event, traffic);
  };
}

async function print(events: Iterable<StoredEvent>, line: (event: StoredEvent) => string): Promise<number> {
  let printed = 0;
  let chunk = '';
  for (const event of events) {
    printed++;
    chunk += `${line(event)}\n`;
    if (chunk.length < CHUNK_CHARACTERS) continue;
    if (!process.stdout.write(chunk)) await once(process.stdout, 'drain');
    chunk = '';
  }
  process.stdout.write(chunk);
  return printed;
}

/** Why a run's events may not be all that happened, each in a few words. */
function caveatsOf(reader: RunReader): string[] {
  const { isolated, state, eventsDropped, eventsTrimmed, attemptsDropped = 0 } = reader.run();
  const seal = reader.seal();
  return [
    seal.state === 'altered' && `altered: ${seal.detail}`,
    seal.isMissing === true && `unsealed: ${seal.detail}`,
    !isolated && 'not isolated: only what came through outgate was seen',
    state === 'interrupted' && 'interrupted: its last second may be missing',
    eventsDropped > 0 && `${plural(eventsDropped, 'event')} lost`,
    attemptsDropped > 0 && `${plural(attemptsDropped, 'attempt')} dropped with no event`,
    eventsTrimmed > 0 && `the oldest ${plural(eventsTrimmed, 'event')} removed by retention`,
  ].filter((caveat) => caveat !== false);
}
