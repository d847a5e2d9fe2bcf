const PROXY_VARIABLE = /^(https?|all|ftp|wss?|socks|grpc|no)_proxy$/i;
/** A tool prefers its own variable to the general ones, and would go on asking the caller's proxy. */
const TOOL_PROXY_VARIABLE = /^(npm_config|yarn|pip|cargo|global_agent)_(https?_)?proxy$/i;

/**
 * The IPv6 address has no brackets, because httpx cannot parse them and then makes no request at all. For any other name
 * of the sandbox a client asks the proxy, which connects it inside.
 */
const STAYS_INSIDE = 'localhost,127.0.0.1,::1,0.0.0.0';

/**
 * Maven and Gradle read no proxy variable. Captured, they would fail at a refused registry's DNS query, before they had
 * named a package. Maven 3.9 reads Java's settings only when told to. Of two settings with one name, Java takes the later.
 */
function buildToolVariables(env: NodeJS.ProcessEnv, proxyUrl: string): Record<string, string> {
  const { hostname, port } = new URL(proxyUrl);
  const proxy = `-Dhttps.proxyHost=${hostname} -Dhttps.proxyPort=${port}`;
  const extended = (name: string, options: string) => ({ [name]: env[name] ? `${env[name]} ${options}` : options });
  return {
    ...extended('GRADLE_OPTS', proxy),
    ...extended('MAVEN_OPTS', `${proxy} -Daether.connector.http.useSystemProperties=true`),
  };
}

/**
 * The caller's environment as the command gets it. outgate's own settings stay behind, and so do the caller's proxy
 * variables: either may hold a token or a password.
 */
export function commandEnvironment(env: NodeJS.ProcessEnv, proxyUrl: string, transparent: boolean): NodeJS.ProcessEnv {
  const isWithheld = (name: string): boolean =>
    PROXY_VARIABLE.test(name) || TOOL_PROXY_VARIABLE.test(name) || name.startsWith('OUTGATE_');
  const kept = Object.entries(env).filter(([name]) => !isWithheld(name));
  // ALL_PROXY is left unset: with a SOCKS URL there, httpx fails unless an extra package is installed.
  const proxies = Object.entries({ HTTP_PROXY: proxyUrl, HTTPS_PROXY: proxyUrl, NO_PROXY: STAYS_INSIDE });
  const inBothCases = proxies.flatMap(([name, value]) => [
    [name, value],
    [name.toLowerCase(), value],
  ]);
  const toProxy = transparent ? [] : [...inBothCases, ...Object.entries(buildToolVariables(env, proxyUrl))];
  return { ...Object.fromEntries([...kept, ...toProxy]), OUTGATE_CONTROL: proxyUrl };
}
