const PROXY_VARIABLE = /^(https?|all|ftp|wss?|socks|grpc|no)_proxy$/i;
/** A tool prefers its own variable to the general ones, and would go on asking the caller's proxy. */
const TOOL_PROXY_VARIABLE = /^(npm_config|yarn|pip|cargo|global_agent)_(https?_)?proxy$/i;

/**
 * The IPv6 address has no brackets, because httpx cannot parse them and then makes no request at all. For any other name
 * of the sandbox a client asks the proxy, which connects it inside.
 */
const STAYS_INSIDE = 'localhost,127.0.0.1,::1,0.0.0.0';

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
  return { ...Object.fromEntries([...kept, ...(transparent ? [] : inBothCases)]), OUTGATE_CONTROL: proxyUrl };
}
