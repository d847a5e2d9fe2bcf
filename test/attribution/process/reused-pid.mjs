// Runs as the first process of a pid namespace, where the next pid can be chosen. It prints who was found at each step.
import { spawn } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createAttributor } from '../../../dist/attribution/create-attributor.js';

const PID = 5000;
const attributor = createAttributor({ lookUpProcesses: true, namedModels: () => 'remote' });
const server = createSocket('udp4');
await once(server.bind(5300, '127.0.0.1'), 'listening');

/** Resolves with the shell once its script has printed a line. It then waits for its input to end. */
async function shell(name, script) {
  writeFileSync('/proc/sys/kernel/ns_last_pid', `${PID - 1}`);
  const child = spawn('bash', ['-c', `${script}; echo; read -r`, name]);
  await once(child.stdout, 'data');
  if (child.pid !== PID) throw new Error(`${name} has the pid ${child.pid}`);
  return child;
}

async function end(child) {
  child.stdin.end();
  await once(child, 'exit');
}

function report(localPort) {
  const ends = { localAddress: '127.0.0.1', localPort, remoteAddress: '127.0.0.1', remotePort: 5300 };
  const info = attributor.findProcess({ transport: 'udp', ...ends })?.info;
  console.log(JSON.stringify({ pid: info?.pid, name: info?.command.split(' ').at(-1) }));
}

// The namespace has one port to give out, so every socket reuses it.
writeFileSync('/proc/sys/net/ipv4/ip_local_port_range', '40000 40000');
const OPEN = 'exec 3<>/dev/udp/127.0.0.1/5300';

const first = await shell('first', OPEN);
report(40_000);
await end(first);
report(40_000);

// The second hands its socket down as it ends, and a bystander then takes its pid and its descriptor's number.
const second = await shell('second', `${OPEN}; echo; read -r; (exec -a heir sleep 60) & exit`);
report(40_000);
await end(second);
await shell('bystander', 'exec 3</dev/null');
report(40_000);
process.exit();
