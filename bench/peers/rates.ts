// Tunnels, refusals, plain HTTP and DNS. outgate has its default settings unless a subject's name says otherwise.
import type { Figure } from '../figure.ts';
import { locate } from '../programs.ts';
import * as loads from './loads.ts';
import { ALLOWED, REFUSED } from './network.ts';
import { interleave, ratio } from './rounds.ts';
import * as subjects from './subjects.ts';

const startWithoutLookup = () => subjects.startOutgate('outgate without process lookup', ['--no-process-lookup']);

export async function proxyRates(): Promise<Figure[]> {
  const node24 = locate('node24');
  const [outgate, squid] = [await subjects.startOutgate('outgate', []), await subjects.startSquid()];
  const main = [outgate, squid, await subjects.startTinyproxy()];
  const httpProxy = await subjects.startHttpProxy();
  const withoutLookup = await startWithoutLookup();
  const onNode24 = node24 ? [await subjects.startOutgate('outgate on Node 24', [], node24)] : [];

  const figures = [
    ratio('New tunnels a second', await interleave(await loads.tunnels(), [...main, withoutLookup, ...onNode24]), 1),
    ratio('Refusals a second', await interleave(loads.refusals(), [...main, withoutLookup]), 1.2),
    ratio('One tunnel, GB a second down', await interleave(loads.bulk('download'), main), 1.5),
    ratio('One tunnel, GB a second up', await interleave(loads.bulk('upload'), main), 1.5),
    ratio('Plain HTTP requests a second', await interleave(loads.requests(), [...main, httpProxy]), 0.9),
  ];
  await Promise.all([outgate, withoutLookup, ...onNode24].map(subjects.checkNothingLost));
  await Promise.all([...main, httpProxy, withoutLookup, ...onNode24].map(subjects.stop));
  return figures;
}

export async function resolverRates(): Promise<Figure[]> {
  const [outgate, withoutLookup] = [await subjects.startOutgate('outgate', []), await startWithoutLookup()];
  const stubOf = (subject: subjects.Subject) => ({ ...subject, port: subject.port + 1 });
  const all = [stubOf(outgate), await subjects.startDnsmasq(), await subjects.startUnbound(), stubOf(withoutLookup)];
  const figures = [
    ratio('DNS answers a second, cached', await interleave(loads.lookups(ALLOWED, 'NOERROR'), all), 1),
    ratio('DNS answers a second, refused', await interleave(loads.lookups(REFUSED, 'NXDOMAIN'), all), 1),
  ];
  await Promise.all([outgate, withoutLookup].map(subjects.checkNothingLost));
  await Promise.all(all.map(subjects.stop));
  return figures;
}
