import { setTimeout as sleep } from "node:timers/promises";
import { Failure } from "../failure.ts";
import {
  type Connection,
  errorText,
  isStarting,
  OverflowError,
  parseOverflow,
  refusal,
  unreachable,
} from "./errors.ts";
import { authorization, directFetch, MEBIBYTE } from "./transport.ts";
import type { ChatRequest } from "./wire.ts";

const post = directFetch(128 * MEBIBYTE);
const LONGEST_START_MS = 15 * 60_000;
const START_POLL_MS = 500;

/** A smaller output cap for a prompt of this size in this window. Undefined when no useful one fits. */
export type Refit = (wanted: number, promptTokens: number, window: number) => number | undefined;

/** Posts a chat request and returns its stream. Lowers a cap that does not fit, and waits for an engine that is starting. */
export async function send(
  connection: Connection,
  request: ChatRequest,
  refit: Refit,
  signal: AbortSignal,
): Promise<Response> {
  const deadline = Date.now() + LONGEST_START_MS;
  let cap = request.max_completion_tokens ?? 0;
  for (;;) {
    const response = await post(`${connection.baseUrl}/chat/completions`, {
      method: "POST",
      headers: { "content-type": "application/json", ...authorization(connection.apiKey) },
      body: JSON.stringify({ ...request, max_completion_tokens: cap }),
      signal,
    }).catch((error: unknown) => {
      throw error instanceof Failure ? error : unreachable(connection, error);
    });
    if (response.ok) return response;

    const body = await response.text();
    const overflow = parseOverflow(errorText(body));
    if (overflow) {
      const lower = refit(cap, overflow.promptTokens, overflow.window);
      if (!lower || lower >= cap) throw new OverflowError(overflow);
      cap = lower;
    } else if (response.status === 503 && isStarting(errorText(body)) && Date.now() < deadline) {
      await sleep(START_POLL_MS, undefined, { signal });
    } else throw refusal(connection, response.status, body);
  }
}
