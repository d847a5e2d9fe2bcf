import type { Socket as UdpSocket } from 'node:dgram';
import type { Socket } from 'node:net';
import type { Peer } from '../core/peer.ts';
import type { Rejection } from './network/rejected-packets.ts';
import type { Exit, Usage } from './protocol.ts';

/** Takes whatever the command sends. Each `Peer` is the client's socket as it was before any redirect. */
export interface TrafficHandlers {
  proxy(socket: Socket): void;
  captured(socket: Socket, peer: Peer): void;
  dnsTcp(socket: Socket, peer: Peer): void;
  dnsUdp(socket: UdpSocket, peerOf: (address: string, port: number) => Peer | undefined): void;
  rejected(rejection: Rejection): void;
  usage(usage: Usage): void;
  trouble(sentence: string): void;
}

/** Where a command runs: in a sandbox or, when so asked, in none. */
export interface Runner {
  /** The proxy's port on the command's own loopback. */
  readonly proxyPort: number;

  /** Gives the command this process's standard streams and signals, and settles when it has ended. */
  run(argv: string[], env: NodeJS.ProcessEnv, handlers: TrafficHandlers): Promise<Exit>;

  /** After `run`: starts another program in the same place, and yields what it printed. */
  capture(argv: string[], env: NodeJS.ProcessEnv, input: string): Promise<string>;

  /** Everything that was sent has reached the handlers when this settles. */
  close(): Promise<void>;
}
