export const DEFAULT_BASE_URL = "http://127.0.0.1:8080/v1";

/** An http(s) address as people type it, or undefined. Credentials in it are refused: addresses get printed. */
export function parseAddress(typed: string): URL | undefined {
  const text = typed.trim();
  const url = URL.parse(text.includes("://") ? text : `http://${text}`);
  const isPlain =
    url &&
    /^https?:$/.test(url.protocol) &&
    !url.username &&
    !url.password &&
    !/\s/.test(text) &&
    !/^https?$/.test(url.hostname);
  return isPlain ? url : undefined;
}

/** Ends in `/v1`. A path in front of it, such as a reverse proxy's prefix, is kept. */
export function toBaseUrl(typed: string): string | undefined {
  const url = parseAddress(typed);
  if (!url || url.search) return undefined;
  return `${url.origin}${url.pathname.replace(/\/+$/, "").replace(/\/v1$/, "")}/v1`;
}

export function isLoopback(address: string): boolean {
  return /^(?:(?:.+\.)?localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1\])$/.test(new URL(address).hostname);
}

/** Whether a key set for one address may go to the other. */
export function isSameServer(a: string, b: string): boolean {
  const identity = (address: string): string =>
    new URL(address).origin.replace(/\/\/(?:localhost|\[::1\])(?=:|$)/, "//127.0.0.1");
  return identity(a) === identity(b);
}
