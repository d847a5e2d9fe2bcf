import { destinationOf, type PendingApproval } from '../core/approval.ts';
import { clip } from '../core/text/format.ts';
import { printable } from '../core/text/printable.ts';

const COMMAND_CHARACTERS = 200;
const ASKERS = { agent: 'the agent', runtime: 'the runtime', unknown: 'an unknown origin' };

/** Says in one line who asks for what. The destination comes before anything that the agent could have worded. */
export function questionText(question: PendingApproval): string {
  const { port, origin, client, tool, process } = question;
  const parts = [
    `${destinationOf(question)}${port === undefined ? ' (DNS, then ports 80 and 443)' : ''} for ${ASKERS[origin]}`,
    client && `client ${client}`,
    tool && `tool ${clip(tool.name, 40)}`,
    process && `pid ${process.pid}: ${clip(process.command, COMMAND_CHARACTERS)}`,
  ];
  return printable(parts.filter(Boolean).join(', '));
}

/** `dataDir` is given where the commands have to name the store. */
export function questionNotice(question: PendingApproval, dataDir: string | undefined): string {
  const store = dataDir === undefined ? '' : ` --data ${printable(dataDir)}`;
  return `Waiting for \`outgate approve ${question.id}${store}\` or \`refuse\`: ${questionText(question)}`;
}
