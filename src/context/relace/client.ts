import { setTimeout as sleep } from "node:timers/promises";
import * as v from "valibot";
import type { Config } from "../../config/schema.ts";
import { Failure } from "../../failure.ts";
import { errorText, quote } from "../../server/errors.ts";
import { authorization, directFetch, MEBIBYTE } from "../../server/transport.ts";
import type { ChatMessage } from "../../server/wire.ts";

/** For all attempts together. OMP gives a handler 30 s. */
const TIMEOUT_MS = 25_000;
/** Retries by status, as Relace documents them. 0 stands for a connection that failed. */
const RETRIES: Record<number, number> = { 0: 2, 429: 2, 500: 1, 502: 2, 503: 2, 504: 2 };
const post = directFetch(32 * MEBIBYTE);

const Reply = v.object({
  messages: v.array(
    v.object({
      role: v.string(),
      content: v.nullish(
        v.union([v.string(), v.array(v.object({ type: v.string(), text: v.optional(v.string(), "") }))]),
        "",
      ),
      tool_call_id: v.nullish(v.string(), ""),
      tool_calls: v.nullish(
        v.array(
          v.object({
            id: v.string(),
            type: v.optional(v.literal("function"), "function"),
            function: v.object({ name: v.string(), arguments: v.string() }),
          }),
        ),
        [],
      ),
    }),
  ),
});

export interface RelaceRequest {
  messages: ChatMessage[];
  target_tokens: number;
  agent_model: string;
}

function retryDelay(header: string | null | undefined, attempt: number): number {
  const asked = header
    ? /^[\d.]+$/.test(header)
      ? Number(header) * 1000
      : Date.parse(header) - Date.now()
    : Number.NaN;
  return Number.isNaN(asked) ? 500 * 2 ** attempt : Math.max(0, asked);
}

/** Throws a `Failure` that says why there is no shorter history. A timeout is not retried: the digest is instant. */
export async function askRelace(
  { endpoint, apiKey }: Config["compaction"]["relace"],
  request: RelaceRequest,
  signal?: AbortSignal,
): Promise<ChatMessage[]> {
  if (!apiKey) throw new Failure("no key is set for its endpoint; set RELACE_API_KEY or compaction.relace.apiKey");
  const init = {
    method: "POST",
    headers: { "content-type": "application/json", ...authorization(apiKey) },
    body: JSON.stringify(request),
  };
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  const deadline = Date.now() + TIMEOUT_MS;
  for (let attempt = 0; ; attempt++) {
    const reply = await post(endpoint, { ...init, signal: signal ? AbortSignal.any([signal, timeout]) : timeout })
      .then(async (response) => ({ response, body: await response.text() }))
      .catch((error: unknown) => {
        if (error instanceof Failure || signal?.aborted) throw error;
        if (timeout.aborted) throw new Failure(`it gave no answer in ${TIMEOUT_MS / 1000} s`);
      });
    if (reply?.response.ok) {
      const parsed = v.safeParse(v.pipe(v.string(), v.parseJson(), Reply), reply.body);
      if (parsed.success) return parsed.output.messages;
      throw new Failure("its reply is not a list of messages");
    }
    const status = reply?.response.status ?? 0;
    const delay = retryDelay(reply?.response.headers.get("retry-after"), attempt);
    if (attempt >= (RETRIES[status] ?? 0) || Date.now() + delay > deadline) {
      throw new Failure(
        reply ? `it answered ${status}: ${quote(errorText(reply.body), apiKey)}` : `${endpoint} cannot be reached`,
      );
    }
    await sleep(delay, undefined, signal ? { signal } : {});
  }
}
