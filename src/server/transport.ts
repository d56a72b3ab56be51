import { Failure } from "../failure.ts";
import { isLoopback } from "./address.ts";

export const MEBIBYTE = 2 ** 20;

export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

interface Dispatcher {
  dispatch(options: object, handler: unknown): boolean;
}

/** Lifts the 300 s idle limit and keeps loopback away from `HTTP_PROXY`, for Bun's fetch and the undici that pi installs. */
function runtimeOptions(url: string): object {
  if (isLoopback(url)) {
    // undici reads this variable at each request.
    const name = process.env.no_proxy ? "no_proxy" : "NO_PROXY";
    const hosts = new Set(process.env[name]?.split(",").filter(Boolean));
    if (!hosts.has("*")) process.env[name] = [...hosts.add(new URL(url).hostname)].join(",");
  }
  const globals = globalThis as unknown as Record<symbol, Dispatcher | undefined>;
  const shared = globals[Symbol.for("undici.globalDispatcher.2")] ?? globals[Symbol.for("undici.globalDispatcher.1")];
  const dispatcher: Dispatcher | undefined = shared && {
    dispatch: (options, handler) => shared.dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler),
  };
  return { dispatcher, timeout: false, ...(isLoopback(url) && { proxy: false }) };
}

/** On Bun, pi replaces `fetch` with undici's, which compiles its HTTP parser at the first request. */
function quickestFetch(): Fetch {
  return (globalThis as { Bun?: { fetch: Fetch } }).Bun?.fetch ?? fetch;
}

/** A fetch that follows no redirect, waits until its signal fires, and refuses a reply past `limitBytes`. */
export function directFetch(limitBytes: number): Fetch {
  return async (input, init) => {
    const url = String(input);
    const response = await quickestFetch()(url, { ...init, ...runtimeOptions(url), redirect: "manual" });
    let bytes = 0;
    const limit = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, controller) {
        bytes += chunk.length;
        if (bytes <= limitBytes) return controller.enqueue(chunk);
        throw new Failure(
          `The reply from ${url} is past the limit of ${limitBytes / MEBIBYTE} MiB. Check the address.`,
        );
      },
    });
    return response.body ? new Response(response.body.pipeThrough(limit), response) : response;
  };
}

export function authorization(apiKey: string | undefined): Record<string, string> {
  return apiKey ? { authorization: `Bearer ${apiKey}` } : {};
}
