import { sum } from "../context/messages.ts";
import { readSeconds, type Speeds } from "../server/speed.ts";
import type { Served } from "../simulator/engine.ts";

/** The virtual clock: what a replay's requests would have cost on a real card. */

/** The start of a user's pause is not counted, nor more than two minutes of it. */
const UNUSED_PAUSE_SECONDS = 10;
const LONGEST_PAUSE_SECONDS = 120;

export interface TurnCost {
  wait: number;
  floor: number;
  facts: number;
  missing: number;
}

export interface Figures {
  turns: number;
  wait: number;
  floor: number;
  avoidable: number;
  worstPause: number;
  compactions: number;
  facts: number;
  missingFacts: number;
  lostTurns: number;
  /** Each answered turn's wait. */
  waits: number[];
}

export function readCost({ promptTokens, cachedTokens }: Served, speeds: Speeds): number {
  return readSeconds(promptTokens - cachedTokens, speeds);
}

/** For a request that the user waits out in full, such as a summary or a warm-up. */
export function wholeCost(served: Served, speeds: Speeds): number {
  return readCost(served, speeds) + served.outputTokens / speeds.outputPerSecond;
}

/** What is left of `backlog` once the user has read, thought and typed. */
export function afterPause(backlog: number, pause: number): number {
  return Math.max(0, backlog - Math.min(LONGEST_PAUSE_SECONDS, Math.max(0, pause - UNUSED_PAUSE_SECONDS)));
}

const rounded = (value: number): number => Math.round(value * 100) / 100;

export function figuresOf(costs: TurnCost[], turns: number, compactions: number): Figures {
  const total = (key: keyof TurnCost): number => sum(costs.map((cost) => cost[key]));
  return {
    turns,
    wait: rounded(total("wait")),
    floor: rounded(total("floor")),
    avoidable: rounded(total("wait") - total("floor")),
    worstPause: rounded(costs.reduce((worst, { wait, floor }) => Math.max(worst, wait - floor), 0)),
    compactions,
    facts: total("facts"),
    missingFacts: total("missing"),
    lostTurns: turns - costs.length,
    waits: costs.map(({ wait }) => rounded(wait)),
  };
}
