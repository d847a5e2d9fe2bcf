import type { Socket } from 'node:dgram';
import { descriptorOf, duplicate } from '../linux/sockets.ts';
import type { Respond } from '../net/connection.ts';
import { EpollDatagrams } from '../net/epoll/epoll-datagrams.ts';
import { canPoll } from '../net/epoll/poller.ts';

/** Holds a burst of a few thousand queries, or their replies. The kernel may grant less. */
const BUFFER_BYTES = 4 * 2 ** 20;

/** Takes over a bound socket: as a bare descriptor on Linux, and as it is anywhere else. */
export function answerDatagrams(socket: Socket, respond: Respond): { close(): void } {
  try {
    socket.setRecvBufferSize(BUFFER_BYTES);
    socket.setSendBufferSize(BUFFER_BYTES);
  } catch {
    // Linux grants what it can; other systems refuse, and keep their default.
  }
  const fd = canPoll() ? duplicate(descriptorOf(socket)) : undefined;
  if (fd !== undefined) {
    socket.close();
    return new EpollDatagrams(fd, respond);
  }

  // An error belongs to one datagram, such as a reply to a client that has gone.
  socket.on('error', () => {});
  return socket.on('message', async (message, sender) => {
    const reply = await respond(message, sender);
    try {
      if (reply) socket.send(reply, sender.port, sender.address);
    } catch {
      // The socket has been closed, or the query claimed to come from port 0.
    }
  });
}
