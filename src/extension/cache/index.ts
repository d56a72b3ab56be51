import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { effortFor, levelOf } from "../../config/thinking.ts";
import { readSeconds } from "../../server/speed.ts";
import type { ChatRequest } from "../../server/wire.ts";
import { count, seconds } from "../../terminal/text.ts";
import type { Prompt } from "../prompt.ts";
import { PROVIDER, type Run } from "../run.ts";
import type { Signals } from "../signals.ts";
import { say } from "../voice.ts";
import { effortsShareCache, firstChange } from "./changes.ts";
import { showProgress } from "./progress.ts";
import { appendSectionUpdates } from "./sections.ts";
import { registerWarmUps } from "./warm.ts";

/** A miss below this many tokens costs under two seconds, and is not worth a line. */
const NOTICEABLE_TOKENS = 3000;

export function registerCache(pi: ExtensionAPI, run: Run, signals: Signals, prompt: Prompt): void {
  let session: ExtensionContext | undefined;
  /** The last request of this conversation that the server answered, and so should still hold. */
  let held: { request: ChatRequest; promptTokens: number; totalTokens: number } | undefined;
  const forget = (): void => {
    held = undefined;
  };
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
  if (run.config.strata.warm) registerWarmUps(pi, signals, prompt, () => session);
  showProgress(
    signals,
    () => session,
    ({ request, promptTokens }) => {
      const isAppend =
        held &&
        request.messages.length > held.request.messages.length &&
        request.reasoning_effort === held.request.reasoning_effort;
      return Math.max(1, promptTokens - (isAppend ? (held?.totalTokens ?? 0) : 0));
    },
  );

  signals.on("frame", ({ kind, request }, { usage, timings }) => {
    if (!usage || (kind !== "main" && kind !== "warm")) return;
    const cached = usage.prompt_tokens_details?.cached_tokens;
    const lost = Math.min(held?.promptTokens ?? 0, usage.prompt_tokens) - (cached ?? Infinity);
    if (held && session && kind === "main" && lost >= NOTICEABLE_TOKENS) {
      const cost = timings?.prompt_n
        ? (timings.prompt_ms / 1000) * Math.min(1, lost / timings.prompt_n)
        : readSeconds(lost);
      const cause =
        firstChange(held.request, request) ??
        "the prompt only grew, so the server lost it (a restart, or another conversation took its place)";
      say(
        session,
        `Cache miss: Strata read ${count(lost)} tokens again (${seconds(cost)}). Cause: ${cause}.`,
        "warning",
      );
    }
    held = { request, promptTokens: usage.prompt_tokens, totalTokens: usage.prompt_tokens + usage.completion_tokens };
  });

  pi.on("thinking_level_select", ({ level }, ctx) => {
    const effort = effortFor(run.config.strata, levelOf(level));
    if (ctx.model?.provider !== PROVIDER || !held || held.request.messages.length < 2) return;
    if (effortsShareCache(held.request.reasoning_effort, effort)) return;
    const cost = `${count(held.totalTokens)} tokens, about ${seconds(readSeconds(held.totalTokens))}`;
    say(
      ctx,
      `At effort ${effort}, Strata must re-read the whole conversation (${cost}). Switch back before sending to avoid that.`,
      "warning",
    );
  });
}
