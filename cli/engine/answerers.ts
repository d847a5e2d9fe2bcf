// Under `serve` an agent may share outgate's account, and can then read the token that answers questions. Only the
// sandbox or another account closes that way. This file turns away the answers that are seen to be an agent's.
import type { Socket } from 'node:net';
import { ProcessFinder } from '../../attribution/process/finder.ts';
import { ancestorsOf, lineageOf } from '../../attribution/process/table.ts';
import { builtInProfiles } from '../../attribution/profiles/profile.ts';
import type { PendingApproval } from '../../core/approval.ts';
import { readAccount } from '../../linux/proc.ts';

export const SHARED_ACCOUNT =
  "A client that asked for approval runs as root or as outgate's own account, so it could answer its own questions. Give it an account of its own, or use `outgate run`.";

export function couldAnswerItself({ process: asker }: PendingApproval): boolean {
  const uid = asker && readAccount(asker.pid)?.uid;
  return uid !== undefined && (uid === 0 || uid === process.geteuid?.());
}

export class Answerers {
  readonly #finder = new ProcessFinder({
    profiles: builtInProfiles,
    sandbox: undefined,
    policyFile: undefined,
    notify() {},
  });

  /** Whether the answer comes from the process that asked, from a known agent runtime, or from below either. */
  isAgent(connection: Socket, { process: asker }: PendingApproval): boolean {
    const { remoteAddress = '', remotePort = 0, localAddress = '', localPort = 0 } = connection;
    const sender = this.#finder.find({
      transport: 'tcp',
      localAddress: remoteAddress,
      localPort: remotePort,
      remoteAddress: localAddress,
      remotePort: localPort,
    });
    // Whatever started outgate is its operator.
    const operators = ancestorsOf(process.pid).add(process.pid);
    return (sender ? lineageOf(sender) : []).some(
      ({ profile, started: { pid } }) => !operators.has(pid) && (profile !== undefined || pid === asker?.pid),
    );
  }
}
