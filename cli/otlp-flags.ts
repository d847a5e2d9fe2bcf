import type { Option } from 'commander';
import { UsageError } from '../core/errors.ts';
import type { RunFacts } from '../core/run.ts';
import type { OtlpExporter, OtlpOptions } from '../log/otlp-exporter.ts';
import { checkOtlpLists, otlpSettings } from '../log/otlp-settings.ts';
import { flag } from './flags.ts';

export interface OtlpFlags {
  otlp?: string;
}

export function otlpFlag(): Option {
  return flag(
    '--otlp <url>',
    'send events to this OTLP/HTTP collector, or "off" (default: $OTEL_EXPORTER_OTLP_ENDPOINT)',
  );
}

/** Nothing where export is off. Under `run` the variables are often meant for the agent, so they never stop it. */
export async function openOtlp(
  { otlp }: OtlpFlags,
  kind: RunFacts['kind'],
  options: OtlpOptions,
): Promise<OtlpExporter | undefined> {
  try {
    const settings = otlpSettings(otlp, process.env);
    if (!settings) return undefined;
    if (kind === 'serve') checkOtlpLists(process.env);
    return new (await import('../log/otlp-exporter.ts')).OtlpExporter(settings, options);
  } catch (error) {
    if (kind === 'serve' || otlp !== undefined || !(error instanceof UsageError)) throw error;
    options.onTrouble(`This run's events are not exported. ${error.message}`);
    return undefined;
  }
}
