import { errorCode } from '../../core/errors.ts';
import { FAILURE_TEXT } from '../../core/text/failure-text.ts';
import type { UpstreamFailure } from '../../core/vocabulary.ts';

/**
 * The details for a request that an HTTP/2 server has declined without processing it: as it shuts down, or, like IIS,
 * because the log-in needs HTTP/1.1. Clients answer either by sending the request again.
 */
export const STREAM_REFUSALS = ['REFUSED_STREAM', 'HTTP_1_1_REQUIRED'] as const;
export type StreamRefusal = (typeof STREAM_REFUSALS)[number];

/** A failure between outgate and the server. The message is shown to the client. */
export class UpstreamError extends Error {
  override readonly name = 'UpstreamError';
  readonly failure: UpstreamFailure;
  /** For TLS, Node's code for the error. */
  readonly detail: string | undefined;

  constructor(failure: UpstreamFailure, detail?: string) {
    super(detail ? `${FAILURE_TEXT[failure]} (${detail})` : FAILURE_TEXT[failure]);
    this.failure = failure;
    this.detail = detail;
  }
}

export function dialFailure(error: unknown): UpstreamError {
  if (error instanceof UpstreamError) return error;
  const code = errorCode(error);
  if (code === 'ECONNREFUSED') return new UpstreamError('connect-refused');
  if (code === 'ECONNRESET') return new UpstreamError('upstream-reset');
  return code === 'ETIMEDOUT' ? new UpstreamError('connect-timeout') : new UpstreamError('unreachable', code);
}
