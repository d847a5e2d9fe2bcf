// The part of a rule that looks inside HTTP: `methods`, `paths`, `read-only` and `packages`.
import { formatList } from '../../core/text/format.ts';
import { isIndexRequest, isListed, mayBeListed, type Registry } from '../packages/package-url.ts';
import { mayReach, type PathPattern, type PathReadings, readingsOf, staysWithin } from './path.ts';

export interface HttpRequest {
  readonly method: string;
  /** The path and query, exactly as they are forwarded. */
  readonly target: string;
  /** With names in lower case, as Node gives them. They are read only under a request rule. */
  readonly headers?: Readonly<Record<string, string | string[] | undefined>>;
}

/** A request fits a filter if it fits every key that is set. */
export interface RequestFilter {
  readonly methods?: readonly string[];
  readonly paths?: readonly PathPattern[];
  readonly readOnly?: boolean;
  readonly packages?: readonly string[];
}

/** Why an allow rule does not cover a request. The detail holds nothing of the request. */
export interface Mismatch {
  readonly reason: 'request' | 'package';
  readonly detail: string;
}

export const READS = ['GET', 'HEAD', 'OPTIONS'];
/** Frameworks let these stand in for the request line, so a rule would judge one request and the server serve another. */
const METHOD_OVERRIDES = ['x-http-method-override', 'x-http-method', 'x-method-override'];
const PATH_OVERRIDES = ['x-original-url', 'x-rewrite-url'];
/** After such an upgrade, as after a CONNECT, the connection would carry further requests, unseen. */
const UPGRADE_TO_HTTP = /\b(?:h2c?|http|tls)\b/i;

const AMBIGUOUS_PATH = 'servers would disagree on what this path means';

/** A request as servers might understand it. */
export class RequestReadings {
  readonly #methods: readonly string[];
  readonly #paths: PathReadings | undefined;
  readonly #query: URLSearchParams;
  readonly #upgrade: string;
  readonly #hidesRequests: boolean;
  readonly #registry: Registry;

  constructor({ method, target, headers = {} }: HttpRequest, registry: Registry) {
    // CGI, WSGI and Rack give `X_Name` to the application as they give `X-Name`.
    const valuesOf = (names: string[]) =>
      Object.entries(headers)
        .filter(([name, value]) => value !== undefined && names.includes(name.replaceAll('_', '-')))
        .map(([, value]) => String(value));
    this.#query = new URLSearchParams(/\?.*/s.exec(target)?.[0]);
    const overrides = [...valuesOf(METHOD_OVERRIDES), ...this.#query.getAll('_method')];
    this.#methods = [method, ...overrides.flatMap((list) => list.split(',')).map((name) => name.trim().toUpperCase())];
    this.#paths = valuesOf(PATH_OVERRIDES).length > 0 ? undefined : readingsOf(target);
    this.#upgrade = valuesOf(['upgrade', ':protocol']).join();
    this.#hidesRequests = method === 'CONNECT' || UPGRADE_TO_HTTP.test(this.#upgrade);
    this.#registry = registry;
  }

  /** For allow rules: nothing if the request fits the filter however it is understood. */
  mismatch({ methods, paths, readOnly, packages }: RequestFilter): Mismatch | undefined {
    const refuse = (detail: string): Mismatch => ({ reason: 'request', detail });
    if (this.#hidesRequests) return refuse('the upgrade would hide later requests from the rule');
    if (methods && !this.#methods.every((method) => methods.includes(method))) {
      return refuse(`the rule allows only ${formatList(methods)}`);
    }
    if (readOnly && !this.#isRead()) return refuse('the rule is read-only');
    if (paths && !staysWithin(paths, this.#paths)) {
      return refuse(this.#paths ? 'the rule does not list this path' : AMBIGUOUS_PATH);
    }
    const detail = packages && this.#packageMismatch(packages, methods !== undefined);
    return detail ? { reason: 'package', detail } : undefined;
  }

  /** For deny rules: whether the request might fit the filter. */
  mayFit({ methods, paths, readOnly, packages }: RequestFilter): boolean {
    if (this.#hidesRequests) return true;
    if (methods && !this.#methods.some((method) => methods.includes(method.toUpperCase()))) return false;
    if (readOnly && !this.#isRead() && !READS.includes(this.#methods[0] ?? '')) return false;
    if (paths && !mayReach(paths, this.#paths)) return false;
    return !packages || (this.#paths?.some((path) => mayBeListed(packages, path, this.#registry)) ?? true);
  }

  /** git fetches with a POST to `git-upload-pack`. It starts a push with a GET, and refusing that gives a clear error. */
  #isRead(): boolean {
    if (this.#upgrade || this.#query.getAll('service').includes('git-receive-pack')) return false;
    const isFetch = this.#query.size === 0 && this.#paths?.every((path) => path.endsWith('/git-upload-pack'));
    return this.#methods.every((method) => READS.includes(method) || (method === 'POST' && isFetch));
  }

  /** A listed package may be fetched. Publishing it takes a rule that lists the method too. */
  #packageMismatch(packages: readonly string[], listsMethods: boolean): string | undefined {
    if (!this.#paths) return AMBIGUOUS_PATH;
    const isIndex = (path: string) => this.#methods.every((method) => isIndexRequest(method, path, this.#registry));
    if (!this.#upgrade && this.#paths.every(isIndex)) return undefined;
    if (!this.#paths.every((path) => isListed(packages, path, this.#registry))) {
      return 'the rule does not list this package';
    }
    return listsMethods || this.#isRead() ? undefined : 'the rule lets packages be fetched, not changed';
  }
}
