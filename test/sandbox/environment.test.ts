import { expect, test } from 'vitest';
import { commandEnvironment } from '../../sandbox/environment.ts';

test("the caller's proxy is withheld under every tool's name for it, and other variables with such names are not", () => {
  const proxies = [
    'all_proxy',
    'grpc_proxy',
    'npm_config_https_proxy',
    'NPM_CONFIG_PROXY',
    'PIP_PROXY',
    'CARGO_HTTP_PROXY',
  ];
  const others = ['GOPROXY', 'PROXY', 'TRUST_PROXY'];
  const env = Object.fromEntries([...proxies, ...others].map((name) => [name, 'http://user:password@corp.test']));
  expect(Object.keys(commandEnvironment(env, 'http://127.0.0.1:1', true))).toEqual([...others, 'OUTGATE_CONTROL']);
});
