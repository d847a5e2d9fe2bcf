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

test("Maven and Gradle are given the proxy after the caller's own options, unless capture alone is asked for", () => {
  const env = { MAVEN_OPTS: '-Xmx1g -Dhttps.proxyHost=corp.test' };
  const proxy = '-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=3128';
  expect(commandEnvironment(env, 'http://127.0.0.1:3128', false)).toMatchObject({
    GRADLE_OPTS: proxy,
    MAVEN_OPTS: `${env.MAVEN_OPTS} ${proxy} -Daether.connector.http.useSystemProperties=true`,
  });
  expect(commandEnvironment(env, 'http://127.0.0.1:3128', true)).toEqual({
    ...env,
    OUTGATE_CONTROL: 'http://127.0.0.1:3128',
  });
});
