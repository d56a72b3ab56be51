import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { effortFor, levelOf } from "../../config/thinking.ts";
import { effortsShareCache } from "../../server/dialect.ts";
import { readSeconds } from "../../server/speed.ts";
import { count, seconds } from "../../terminal/text.ts";
import type { Prompt } from "../prompt.ts";
import type { Link } from "../provider/link.ts";
import { PROVIDER } from "../run.ts";
import type { Signals } from "../signals.ts";
import { say } from "../voice.ts";
import { showProgress } from "./progress.ts";
import { appendSectionUpdates } from "./sections.ts";
import { registerWarmUps } from "./warm.ts";

/** A miss below this many tokens costs under two seconds, and is not worth a line. */
const NOTICEABLE_TOKENS = 3000;

export function registerCache(pi: ExtensionAPI, link: Link, signals: Signals, prompt: Prompt): void {
  const { run, cache } = link;
  let session: ExtensionContext | undefined;
  const forget = (): void => cache.forget();
  pi.on("session_start", (_event, ctx) => {
    session = ctx;
  });
  pi.on("session_shutdown", () => {
    session = undefined;
  });
  pi.on("session_tree", forget);
  signals.on("compacted", forget);

  prompt.add({
    messages: (messages, ctx) => (ctx.model?.provider === PROVIDER ? appendSectionUpdates(messages) : messages),
  });
  if (run.config.strata.warm) registerWarmUps(pi, link, signals, prompt, () => session);
  showProgress(
    signals,
    () => session,
    ({ request, promptTokens }) => Math.max(1, promptTokens - (cache.covering(request, link.can)?.totalTokens ?? 0)),
  );

  signals.on("frame", ({ kind, request }, { usage, timings }) => {
    if (!usage || (kind !== "main" && kind !== "warm")) return;
    const miss = cache.record(request, usage, link.can);
    if (!miss || !session || kind !== "main" || miss.tokens < NOTICEABLE_TOKENS) return;
    const cost = timings?.prompt_n
      ? (timings.prompt_ms / 1000) * Math.min(1, miss.tokens / timings.prompt_n)
      : readSeconds(miss.tokens);
    say(
      session,
      `Cache miss: Strata read ${count(miss.tokens)} tokens again (${seconds(cost)}). Cause: ${miss.cause}.`,
      "warning",
    );
  });

  pi.on("thinking_level_select", ({ level }, ctx) => {
    const { held } = cache;
    const effort = effortFor(run.config.strata, levelOf(level));
    if (ctx.model?.provider !== PROVIDER || !held || held.request.messages.length < 2) return;
    if (effortsShareCache(held.request.reasoning_effort, effort, link.can)) return;
    const cost = `${count(held.totalTokens)} tokens, about ${seconds(readSeconds(held.totalTokens))}`;
    say(
      ctx,
      `At effort ${effort}, Strata must re-read the whole conversation (${cost}). Switch back before sending to avoid that.`,
      "warning",
    );
  });
}
