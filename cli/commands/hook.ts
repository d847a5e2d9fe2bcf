import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { formatHookMessage, HOOK_PATH, parseHookMessage } from '../../attribution/hooks/message.ts';
import { errorMessage } from '../../core/errors.ts';
import { askOutgate } from '../control-client.ts';

/** The tool waits for its hook. A running outgate answers within milliseconds. */
const PATIENCE_MS = 1000;
const DEFAULT_PROXY = '127.0.0.1:3128';
const PROXY_VARIABLES = ['HTTP_PROXY', 'http_proxy', 'HTTPS_PROXY', 'https_proxy', 'ALL_PROXY', 'all_proxy'];

export function define(command: Command): void {
  command
    .option('--proxy <addr:port>', `where outgate listens (default: the proxy variables, else ${DEFAULT_PROXY})`)
    .addHelpText(
      'after',
      '\nReads the JSON from standard input, prints nothing on standard output, and always exits 0.',
    )
    // Runtimes take exit code 2 from a hook as "block this tool", so not even wrong usage may end that way.
    .allowUnknownOption()
    .allowExcessArguments()
    .exitOverride(() => process.exit(0))
    .action(async ({ proxy }: { proxy?: string }) => {
      setTimeout(() => giveUp('no answer in time'), PATIENCE_MS).unref();
      try {
        const message = parseHookMessage(await text(process.stdin));
        if (!message) return;
        const { status } = await askOutgate(proxyAddress(proxy), { path: HOOK_PATH, body: formatHookMessage(message) });
        if (status !== 204) giveUp(`the proxy answered ${status}`);
      } catch (error) {
        giveUp(errorMessage(error));
      }
    });
}

function proxyAddress(given: string | undefined): string {
  const { env } = process;
  const choices = [env.OUTGATE_CONTROL, given, ...PROXY_VARIABLES.map((name) => env[name]), env.OUTGATE_PROXY];
  return choices.find(Boolean) ?? DEFAULT_PROXY;
}

function giveUp(cause: string): void {
  process.stderr.write(`outgate hook: not passed on: ${cause}\n`);
  process.exit(0);
}
