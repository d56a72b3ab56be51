import type { Effort } from "../server/wire.ts";
import type { Config, ThinkingLevel } from "./schema.ts";

const EFFORT_BY_LEVEL: Record<ThinkingLevel, Effort> = {
  off: "none",
  minimal: "low",
  low: "low",
  medium: "medium",
  high: "high",
  xhigh: "high",
};

export function levelOf(level: string | undefined): ThinkingLevel {
  return level === "max" ? "xhigh" : level && level in EFFORT_BY_LEVEL ? (level as ThinkingLevel) : "off";
}

export function effortFor(config: Config["strata"], level: ThinkingLevel): Effort {
  return config.reasoning[level] ?? EFFORT_BY_LEVEL[level];
}
