import { Failure } from "../failure.ts";
import type { Settings } from "./merge.ts";
import type { SizeSetting } from "./schema.ts";

/** A window as people type it: 65536, 65,536 or 64K. NaN for anything else. */
export function parseTokens(typed: string): number {
  const [, digits, thousands] = /^(\d+) ?(k)?$/i.exec(typed.trim().replace(/[,_]/g, "")) ?? [];
  return Number(digits) * (thousands ? 1024 : 1);
}

export function inTokens(size: SizeSetting, window: number): number {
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
