import { effortFor, levelOf } from "../../config/thinking.ts";
import { TUNING } from "../../context/tuning.ts";
import { effortsShareCache } from "../../server/dialect.ts";
import { readSeconds } from "../../server/speed.ts";
import { count, seconds } from "../../terminal/text.ts";
import { notify } from "../notify.ts";
import { PROVIDER } from "../runtime.ts";
import type { PiSession } from "./session.ts";

/** Follows what the server holds, and explains each costly miss. */
export function registerCacheNotices(session: PiSession): void {
  const { pi, events, server, runtime } = session;
  const { cache } = session.conversation;
  pi.on("session_tree", () => cache.forget());
  for (const event of ["compacted", "cut", "readAhead"] as const) events.on(event, () => cache.forget());

  events.on("frame", ({ kind, request }, { usage, timings }) => {
    if (timings) server.gauge.add(timings);
    if (timings && usage) cache.totals.readSeconds += timings.prompt_ms / 1000;
    if (!usage || (kind !== "main" && kind !== "warm")) return;
    const miss = cache.record(request, usage, server.can);
    if (!miss || !session.ctx || kind !== "main" || miss.tokens < TUNING.noticeableMissTokens) return;
    const cost = seconds(readSeconds(miss.tokens, server.speeds));
    notify(
      session.ctx,
      `Cache miss: Strata read ${count(miss.tokens)} tokens again (${cost}). Cause: ${miss.cause}.`,
      "warning",
    );
  });

  pi.on("thinking_level_select", ({ level }, ctx) => {
    const { held } = cache;
    const effort = effortFor(runtime.config.strata, levelOf(level));
    if (ctx.model?.provider !== PROVIDER || !held || held.request.messages.length < 2) return;
    if (effortsShareCache(held.request.reasoning_effort, effort, server.can)) return;
    const cost = `${count(held.totalTokens)} tokens, about ${seconds(readSeconds(held.totalTokens, server.speeds))}`;
    notify(
      ctx,
      `At effort ${effort}, Strata must re-read the whole conversation (${cost}). Switch back before sending to avoid that.`,
      "warning",
    );
  });
}
