import { formatDestination, splitCode } from '../../../report/wording.ts';

const CLOCK = { hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23' } as const;
const TIME_FORMATS = {
  clock: new Intl.DateTimeFormat(undefined, CLOCK),
  exact: new Intl.DateTimeFormat(undefined, { ...CLOCK, fractionalSecondDigits: 3 }),
  day: new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric', ...CLOCK }),
  full: new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric', ...CLOCK, fractionalSecondDigits: 3 }),
};

export type TimeStyle = keyof typeof TIME_FORMATS;

export function formatTime(at: string | number, style: TimeStyle): string {
  return TIME_FORMATS[style].format(new Date(at));
}

/** Shows a time in the reader's zone. */
export function Time({ at, as = 'day' }: { at: string; as?: TimeStyle }) {
  return (
    <time dateTime={at} title={at}>
      {formatTime(at, as)}
    </time>
  );
}

/** A sentence whose backticks mark settings and commands. */
export function Prose({ text }: { text: string }) {
  return <>{splitCode(text).map((part, index) => (part.isCode ? <code key={index}>{part.text}</code> : part.text))}</>;
}

export function Destination({ host, port }: { host: string; port?: number | null }) {
  const text = formatDestination({ host, port });
  const portAt = host && port ? text.lastIndexOf(':') : text.length;
  return (
    <span class="destination">
      {text.slice(0, portAt)}
      <span class="port">{text.slice(portAt)}</span>
    </span>
  );
}
