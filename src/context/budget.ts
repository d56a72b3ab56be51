import type { Settings } from "../config/merge.ts";
import { inTokens } from "../config/sizes.ts";
import { count } from "../terminal/text.ts";
import { TUNING } from "./tuning.ts";

/** How a window is shared out, in tokens. */
export interface Budget {
  window: number;
  /** The largest prompt that leaves room for a full answer. A run compacts midway only past this. */
  limit: number;
  threshold: number;
  target: number;
  /** A target that the user did not set only bounds what is worth keeping, not what the model needs. */
  targetIsChosen: boolean;
}

/** An eighth of the window, between 4,096 and 8,192, and a quarter of a small one. */
export function answerRoom(window: number): number {
  return Math.floor(Math.min(8192, Math.max(window / 8, Math.min(4096, window / 4))));
}

/** `fixedTokens` is the system text and the tools, which no compaction shrinks. */
export function budgetFor({ config, origins }: Settings, window: number, fixedTokens = 0): Budget {
  const limit = window - answerRoom(window);
  const least =
    "compaction.threshold" in origins ? 0 : fixedTokens + (limit - fixedTokens) * TUNING.thresholdShareOfRoom;
  const threshold = Math.floor(Math.min(Math.max(inTokens(config.compaction.threshold, window), least), limit));
  const asked = inTokens(config.compaction.target, window);
  const targetIsChosen = "compaction.target" in origins && asked < threshold;
  return { window, limit, threshold, target: targetIsChosen ? asked : Math.min(asked, threshold / 2), targetIsChosen };
}

/** What does not fit and what to do, when the window is too small to work in. */
export function windowProblem(window: number, fixedTokens: number): string | undefined {
  const least = TUNING.smallestConversationTokens + TUNING.smallestDigestTokens;
  if (fixedTokens + least + answerRoom(window) <= window) return undefined;
  return (
    `The window of ${count(window)} tokens is too small: the system prompt and tools take about ${count(fixedTokens)}, ` +
    `an answer ${count(answerRoom(window))} and the conversation at least ${count(least)}. ` +
    "Start Strata with a larger --max-context, or shorten AGENTS.md and pin fewer tools."
  );
}

/** Says what fills the window, when the system prompt takes so much of it that little is left to compact. */
export function crowdingNotice(
  window: number,
  fixedTokens: number,
  files: { path: string; tokens: number }[],
): string | undefined {
  if (fixedTokens < window * TUNING.crowdedShare) return undefined;
  const largest = files.toSorted((a, b) => b.tokens - a.tokens).slice(0, 3);
  const parts = largest.map(({ path, tokens }) => `${path} ${count(tokens)}`).join(", ");
  const left = Math.max(0, window - answerRoom(window) - fixedTokens);
  return (
    `The system prompt and tools take about ${count(fixedTokens)} of the window's ${count(window)} tokens${parts && ` (${parts})`}. ` +
    `That leaves ${count(left)} for the conversation, and no compaction can free more. Shorten them, or use a larger window.`
  );
}
