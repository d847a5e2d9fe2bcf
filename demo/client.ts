import { Resolver } from 'node:dns/promises';
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import type { Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import type { DemoSettings } from './script.ts';

/**
 * Only Linux lets outgate find the process behind a socket, so the runtime declares itself. Its tools inherit that
 * label, as real ones do, and outgate tells them apart by the conversation.
 */
const CREDENTIALS = `Basic ${btoa('runtime:x')}`;

/** Speaks only to outgate. */
export class DemoClient {
  readonly #settings: DemoSettings;

  constructor(settings: DemoSettings) {
    this.#settings = settings;
  }

  /** Hands the whole URL to the proxy. With a body, it is a POST. */
  async fetch(url: string, body?: object): Promise<string> {
    const sent = this.#request(body ? 'POST' : 'GET', url, new URL(url).host).end(body && JSON.stringify(body));
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    return text(response);
  }

  /** Asks for a tunnel, as HTTPS clients do. The demo's policy grants none. */
  async connect(host: string): Promise<void> {
    const authority = `${host}:443`;
    const [, socket] = (await once(this.#request('CONNECT', authority, authority).end(), 'connect')) as [
      unknown,
      Socket,
    ];
    socket.destroy();
  }

  async lookUp(host: string): Promise<void> {
    const resolver = new Resolver();
    resolver.setServers([this.#settings.dns]);
    await Promise.allSettled([resolver.resolve4(host), resolver.resolve6(host)]);
  }

  #request(method: string, path: string, host: string) {
    const headers = { host, 'proxy-authorization': CREDENTIALS };
    return request(`http://${this.#settings.proxy}`, { method, path, headers, agent: false });
  }
}
