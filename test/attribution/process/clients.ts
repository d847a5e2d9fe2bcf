import { createAttributor } from '../../../attribution/create-attributor.ts';

export const attributor = (options = {}) =>
  createAttributor({ lookUpProcesses: true, namedModels: () => 'remote', ...options });
export const node = (script, ...args) => [
  process.execPath,
  '-e',
  `${script}; setInterval(() => {}, 1000)`,
  '--',
  ...args,
];
export const tcpPeer = (socket) => ({
  transport: 'tcp',
  localAddress: socket.remoteAddress,
  localPort: socket.remotePort,
  remoteAddress: socket.localAddress,
  remotePort: socket.localPort,
});
