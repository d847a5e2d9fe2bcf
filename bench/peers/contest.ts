// The first process of the benchmark's namespaces. BENCH_ONLY names one part, for use while tuning.
import type { Figure } from '../figure.ts';
import { footprint } from './footprint.ts';
import { inspection } from './inspection.ts';
import { buildNetwork } from './network.ts';
import { proxyRates, resolverRates } from './rates.ts';

const PARTS = { proxy: proxyRates, resolver: resolverRates, inspection, footprint };

buildNetwork();
const figures: Figure[] = [];
for (const [name, measure] of Object.entries(PARTS)) {
  if ((process.env.BENCH_ONLY ?? name) === name) figures.push(...(await measure()));
}
console.log(JSON.stringify(figures));
