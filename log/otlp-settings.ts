// Only what decides whether to export is read here, since OpenTelemetry's packages are loaded after that. They read
// the other standard variables themselves.
import { UsageError } from '../core/errors.ts';

export interface OtlpSettings {
  url: URL;
  protocol: 'http/json' | 'http/protobuf';
}

/**
 * The collector that `--otlp` or the environment names, or nothing where export is off. An address with no path is a
 * collector's base, as is `OTEL_EXPORTER_OTLP_ENDPOINT` with any path.
 */
export function otlpSettings(asked: string | undefined, env: NodeJS.ProcessEnv): OtlpSettings | undefined {
  const setting = (name: string) =>
    env[`OTEL_EXPORTER_OTLP_LOGS_${name}`]?.trim() || env[`OTEL_EXPORTER_OTLP_${name}`]?.trim();
  const isDisabled = env.OTEL_SDK_DISABLED?.toLowerCase() === 'true' || env.OTEL_LOGS_EXPORTER === 'none';
  const endpoint = asked ?? (isDisabled ? undefined : setting('ENDPOINT'));
  if (!endpoint || endpoint === 'off') return undefined;

  const protocol = setting('PROTOCOL');
  if (!asked && protocol === 'grpc') {
    throw new UsageError(
      "outgate exports OTLP over HTTP, and the environment asks for grpc. Give --otlp the collector's HTTP address (port 4318), or --otlp off.",
    );
  }
  const url = URL.parse(endpoint);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new UsageError('The OTLP endpoint is not an http or https URL. Write it as http://127.0.0.1:4318.');
  }
  const isBase = asked ? url.pathname === '/' : !env.OTEL_EXPORTER_OTLP_LOGS_ENDPOINT?.trim();
  if (isBase) url.pathname = `${url.pathname.replace(/\/$/, '')}/v1/logs`;
  return { url, protocol: protocol === 'http/protobuf' ? protocol : 'http/json' };
}

/** OpenTelemetry skips a malformed item in silence. The values may be secrets, so the error quotes none. */
export function checkOtlpLists(env: NodeJS.ProcessEnv): void {
  for (const variable of [
    'OTEL_EXPORTER_OTLP_HEADERS',
    'OTEL_EXPORTER_OTLP_LOGS_HEADERS',
    'OTEL_RESOURCE_ATTRIBUTES',
  ]) {
    const index = (env[variable] ?? '').split(',').findIndex((item) => !/^\s*(?:[^=\s]+\s*=|$)/.test(item));
    if (index >= 0) throw new UsageError(`Item ${index + 1} of ${variable} is not name=value.`);
  }
}
