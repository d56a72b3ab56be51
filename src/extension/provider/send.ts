import { setTimeout as sleep } from "node:timers/promises";
import { Failure } from "../../failure.ts";
import { health } from "../../server/client.ts";
import { errorText, overflowText, parseOverflow, refusal, StrataError, unreachable } from "../../server/errors.ts";
import { authorization, directFetch, MEBIBYTE } from "../../server/transport.ts";
import type { ChatRequest } from "../../server/wire.ts";
import { fitCap } from "./fields.ts";
import type { Link } from "./link.ts";

const post = directFetch(128 * MEBIBYTE);
const LONGEST_START_MS = 15 * 60_000;
const WATCH_MS = 15_000;
const MISSED_CHECKS = 4;

/** False when the engine was not loading at all, which leaves the retry to the host. */
async function waitForEngine(link: Link, signal: AbortSignal): Promise<boolean> {
  const deadline = Date.now() + LONGEST_START_MS;
  let hasWaited = false;
  while (Date.now() < deadline && (await health(link.connection)).loaded === false) {
    hasWaited = true;
    await sleep(1000, undefined, { signal });
  }
  return hasWaited;
}

/** Posts a chat request and returns its stream. Lowers a cap that does not fit, and waits for an engine that is starting. */
export async function send(link: Link, request: ChatRequest, signal: AbortSignal, triesLeft = 2): Promise<Response> {
  const { connection } = link;
  const response = await post(`${connection.baseUrl}/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json", ...authorization(connection.apiKey) },
    body: JSON.stringify(request),
    signal,
  }).catch((error: unknown) => {
    throw error instanceof Failure ? error : unreachable(connection, error);
  });
  if (response.ok) return response;

  const body = await response.text();
  const overflow = parseOverflow(errorText(body));
  if (overflow) {
    if (overflow.window !== link.model(request.model)?.window) await link.tryRefresh();
    const asked = request.max_completion_tokens ?? 0;
    const cap = fitCap(asked, overflow.promptTokens, overflow.window);
    if (cap && cap < asked && triesLeft > 0)
      return send(link, { ...request, max_completion_tokens: cap }, signal, triesLeft - 1);
    throw new StrataError("refused", overflowText(overflow));
  }
  const isStarting = response.status === 503 && body.includes("the engine is starting");
  if (isStarting && triesLeft > 0 && (await waitForEngine(link, signal)))
    return send(link, request, signal, triesLeft - 1);
  throw refusal(connection, response.status, body);
}

/** A read or a load may be silent for any time while the server lives. Calls `onLost` once it stops answering. */
export function watchServer(link: Link, onLost: (error: unknown) => void): { heard(): void; stop(): void } {
  let missed = 0;
  const timer = setInterval(() => {
    health(link.connection).then(heard, (error: unknown) => {
      if (!(error instanceof StrataError) || error.kind !== "down") heard();
      else if (++missed >= MISSED_CHECKS) onLost(error);
    });
  }, WATCH_MS);
  function heard(): void {
    missed = 0;
  }
  return { heard, stop: () => clearInterval(timer) };
}
