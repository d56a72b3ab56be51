import type { Budget } from "./budget.ts";
import { TUNING } from "./tuning.ts";

/** Why a compaction is being considered. */
export type Trigger =
  /** A turn has ended, and the run goes on. */
  | "midRun"
  /** A tool is slow, and the server idle. */
  | "slowTool"
  | "runEnd"
  /** A message is about to start a run. */
  | "input"
  /** The pause that the user set has passed. */
  | "idle"
  /** The host's own estimate has passed its own limit. */
  | "host"
  /** The server refused the prompt, or a reply ran into the window's end. */
  | "overflow"
  | "manual";

export interface PromptSize {
  /** Of the next request. */
  tokens: number;
  /** The system text and the tools. */
  fixed: number;
}

/** Whether the user waits for the compacted prompt to be read. Otherwise a warm-up can hide that. */
export function isWaitedFor(trigger: Trigger): boolean {
  return trigger !== "runEnd" && trigger !== "idle" && trigger !== "manual";
}

/** `runMessages` have come since the user last spoke. */
export function isDue(
  trigger: Trigger,
  tokens: number,
  { limit, threshold, target }: Budget,
  runMessages = 0,
): boolean {
  const above: Record<Trigger, number> = {
    midRun: limit,
    slowTool: limit * TUNING.slowToolShareOfLimit[runMessages < TUNING.longRunMessages ? "shortRun" : "longRun"],
    runEnd: threshold,
    input: limit,
    idle: target,
    host: limit * TUNING.hostShareOfLimit,
    overflow: 0,
    manual: 0,
  };
  return tokens > above[trigger];
}

/** A compaction that frees little only costs a re-read, and the next turn would start another. */
export function hasGain(trigger: Trigger, { tokens, fixed }: PromptSize, tokensAfter: number): boolean {
  if (trigger === "manual") return true;
  return tokens - tokensAfter > (trigger === "overflow" ? 0 : (tokens - fixed) * TUNING.leastGainShare);
}
