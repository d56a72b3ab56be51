import { sum } from "../context/messages.ts";
import { readSeconds, type Speeds } from "../server/speed.ts";
import type { Served } from "../simulator/engine.ts";

/** The virtual clock: what a replay's requests would have cost on a real card. */

/** The start of a user's pause is not counted. */
const UNUSED_PAUSE_SECONDS = 10;
/** Nor is more than this of any pause, or of a tool's run. */
const LONGEST_FREE_SECONDS = 120;
const PARK = { fixedSeconds: 0.1, tokensPerSecond: 75_000 };

export interface TurnCost {
  wait: number;
  floor: number;
  /** The time that the recorded reply takes to write. */
  writing: number;
  facts: number;
  missing: number;
  edits: number;
  reReads: number;
  lookUps: number;
  searches: number;
  /** Counted only for the first prompt after a compaction. */
  threadLines: number;
  threadKept: number;
}

export interface Figures extends Omit<TurnCost, "missing"> {
  turns: number;
  avoidable: number;
  worstPause: number;
  compactions: number;
  missingFacts: number;
  lostTurns: number;
  /** Each answered turn's wait. */
  waits: number[];
}

export function readCost({ promptTokens, cachedTokens, parkedTokens }: Served, speeds: Speeds): number {
  const parking = parkedTokens > 0 ? PARK.fixedSeconds + parkedTokens / PARK.tokensPerSecond : 0;
  return parking + readSeconds(promptTokens - cachedTokens, speeds);
}

export function writeCost({ outputTokens }: Served, speeds: Speeds): number {
  return outputTokens / speeds.outputPerSecond;
}

/** What is left of `backlog` once the user has read, thought and typed. */
export function afterPause(backlog: number, pause: number): number {
  return Math.max(0, backlog - Math.min(LONGEST_FREE_SECONDS, Math.max(0, pause - UNUSED_PAUSE_SECONDS)));
}

/** What is left, when a tool ends, of work that began `startedAfter` seconds into its run. */
export function afterTool(work: number, toolSeconds: number, startedAfter: number): number {
  return Math.max(0, work - Math.max(0, Math.min(LONGEST_FREE_SECONDS, toolSeconds) - startedAfter));
}

const rounded = (value: number): number => Math.round(value * 100) / 100;

export function figuresOf(costs: TurnCost[], turns: number, compactions: number): Figures {
  const total = (key: keyof TurnCost): number => rounded(sum(costs.map((cost) => cost[key])));
  return {
    turns,
    wait: total("wait"),
    floor: total("floor"),
    avoidable: rounded(total("wait") - total("floor")),
    worstPause: rounded(costs.reduce((worst, { wait, floor }) => Math.max(worst, wait - floor), 0)),
    writing: total("writing"),
    compactions,
    facts: total("facts"),
    missingFacts: total("missing"),
    edits: total("edits"),
    reReads: total("reReads"),
    lookUps: total("lookUps"),
    searches: total("searches"),
    threadLines: total("threadLines"),
    threadKept: total("threadKept"),
    lostTurns: turns - costs.length,
    waits: costs.map(({ wait }) => rounded(wait)),
  };
}
