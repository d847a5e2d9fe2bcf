import { fork } from 'node:child_process';
import { once } from 'node:events';
import { packageFile } from '../core/package-file.ts';
import type { DemoSettings } from './script.ts';

/** Runs a command line in a process of its own, so that there is a process chain to show. Yields its exit code. */
export async function startProgram(commandLine: string, settings: DemoSettings): Promise<number> {
  const child = fork(packageFile('dist/demo/program-main.js'), [commandLine, JSON.stringify(settings)], {
    // Nothing of the user's environment, such as a proxy of their own, may steer it.
    env: {},
    execArgv: [],
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  const [code] = (await once(child, 'exit')) as [number | null];
  return code ?? 1;
}
