import { Failure } from "../failure.ts";
import { count } from "../terminal/text.ts";
import type { Settings } from "./merge.ts";
import type { Size } from "./schema.ts";

/** How a window is shared out, in tokens. */
export interface Budget {
  window: number;
  /** The largest prompt that leaves room for a full answer. A run compacts midway only past this. */
  limit: number;
  threshold: number;
  target: number;
  /** A target that the user did not set is an upper bound. */
  targetIsChosen: boolean;
}

/** A bare pi's system text and tools with ours, for use before pi has built its prompt. */
export const BASE_PROMPT_TOKENS = 2300;
/** With less than this for the conversation, a compaction has no room for a digest beside one tool result. */
const SMALLEST_CONVERSATION = 1500;

export function answerRoom(window: number): number {
  return Math.floor(Math.min(8192, Math.max(window / 8, Math.min(4096, window / 4))));
}

function inTokens(size: Size, window: number): number {
  return typeof size === "number" ? size : Math.floor((Number.parseFloat(size) * window) / 100);
}

/** Without a window, only sizes in the same unit can be compared. The default target gives way to any threshold. */
export function checkTarget({ config, origins }: Settings, window?: number): void {
  const { target, threshold } = config.compaction;
  const origin = origins["compaction.target"];
  if (!origin || (!window && typeof target !== typeof threshold)) return;
  if (inTokens(target, window ?? 1e6) < inTokens(threshold, window ?? 1e6)) return;
  const other = origins["compaction.threshold"]?.source ?? "the default";
  throw new Failure(
    `${origin.source}: compaction.target (${target}) must be below compaction.threshold (${threshold}, from ${other}). ` +
      "Lower the target or raise the threshold.",
  );
}

export function budgetFor({ config, origins }: Settings, window: number): Budget {
  const limit = window - answerRoom(window);
  const threshold = Math.min(inTokens(config.compaction.threshold, window), limit);
  const asked = inTokens(config.compaction.target, window);
  const targetIsChosen = "compaction.target" in origins && asked < threshold;
  return { window, limit, threshold, target: targetIsChosen ? asked : Math.min(asked, threshold / 2), targetIsChosen };
}

/** What does not fit and what to do, when the window is too small to work in. */
export function windowProblem(window: number, fixedTokens: number): string | undefined {
  const needed = fixedTokens + SMALLEST_CONVERSATION + answerRoom(window);
  if (needed <= window) return undefined;
  return (
    `The window of ${count(window)} tokens is too small: the system prompt and tools take about ${count(fixedTokens)}, ` +
    `an answer ${count(answerRoom(window))} and the conversation at least ${count(SMALLEST_CONVERSATION)}. ` +
    "Start Strata with a larger --max-context, or shorten AGENTS.md and pin fewer tools."
  );
}
