// Runs the scripted stand-in for Hermes under `outgate run` in a lab.
import { join } from 'node:path';
import { scriptedModel } from '../../examples/hermes-stand-in/model.mjs';
import type { Lab } from '../support/lab.ts';
import { PROJECT } from '../support/outgate.ts';

export const STAND_IN = join(PROJECT, 'examples/hermes-stand-in');

/** Puts the hosts that the stand-in needs, and those that it tries unasked, on the lab's test host. */
export function serveStandInHosts(lab: Lab): void {
  const needed = ['docs.corp.test', 'api.telegram.org'];
  const unasked = ['pypi.org', 'dns.google', 'cloudflare-dns.com', 'paste.elsewhere.test'];
  for (const name of [...needed, ...unasked]) lab.host.site(name);
  lab.host.site('llm.corp.test', scriptedModel);
}
