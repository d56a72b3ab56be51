import { Failure } from "../failure.ts";
import { parseJson } from "./files.ts";
import type { Route, SizeSetting } from "./schema.ts";
import { isTree, setAt, type Tree, valueAt } from "./tree.ts";

/**
 * relace-compact-pi's settings, as our `compaction` section and back.
 *
 * Having that block means "use Relace". Commands inside pi save there too, so they add `route`, which records what
 * the block meant before they wrote to it: saving a threshold must not start an upload.
 */

const SPELLINGS: Record<string, string> = {
  "idle.timeoutSeconds": "idleTimeoutSeconds",
  "idle.mode": "idleMode",
  "idle.modelOverrides": "idleModelOverrides",
  "relace.apiKey": "apiKey",
  "relace.endpoint": "endpoint",
  target: "targetPercent",
  threshold: "pi.threshold",
};

export function spellInBlock(key: string): string {
  const inner = key.replace(/^compaction\./, "");
  return `relace.${SPELLINGS[inner] ?? inner}`;
}

export function fromRelaceBlock(source: string, block: unknown, { routeMarked = false } = {}): Tree {
  if (!isTree(block)) throw new Failure(`${source}: relace must be a section of keys and values.`);
  const { enabled, route, apiKey, endpoint, targetPercent, targetTokens, pi, ...rest } = block;
  const { idleTimeoutSeconds, idleMode, idleModelOverrides: globs, ...unknown } = rest;
  const percent = (value: unknown): unknown => (typeof value === "number" ? `${value}%` : value);
  const [threshold, unit = "percentage"] = [valueAt(pi, ["threshold"]), valueAt(pi, ["thresholdType"])];
  if (unit !== "percentage" && unit !== "tokens") {
    throw new Failure(`${source}: relace.pi.thresholdType must be one of percentage, tokens.`);
  }
  const choice =
    route || routeMarked ? { route, enabled } : enabled === false ? { route: "local" } : { route: "relace", enabled };
  return {
    compaction: {
      ...unknown,
      ...choice,
      threshold: unit === "tokens" ? threshold : percent(threshold),
      target: targetTokens ?? percent(targetPercent),
      idle: {
        timeoutSeconds: idleTimeoutSeconds,
        mode: idleMode,
        modelOverrides: typeof globs === "string" ? parseJson(`${source}: relace.idleModelOverrides`, globs) : globs,
      },
      relace: { apiKey, endpoint: endpoint || undefined },
    },
  };
}

/** What a command inside pi can change. */
export type CompactionChange = { enabled: boolean } | { target: SizeSetting } | { threshold: SizeSetting };

/** The block's keys to write, by dotted name. Undefined removes one. */
export function toRelaceBlock(existing: unknown, change: CompactionChange): Record<string, unknown> & { route: Route } {
  const usesRelace = isTree(existing) && (existing.enabled !== false || "enabled" in change);
  const marked = valueAt(existing, ["route"]) as Route | undefined;
  const marker = { route: marked ?? (usesRelace ? "relace" : "local"), ...(!marked && { enabled: true }) };
  if ("enabled" in change) return { ...marker, ...change };
  const size = "target" in change ? change.target : change.threshold;
  const [tokens, percent] = typeof size === "number" ? [size, undefined] : [undefined, Number.parseFloat(size)];
  if ("target" in change) return { ...marker, targetPercent: percent, targetTokens: tokens };
  return { ...marker, "pi.threshold": tokens ?? percent, "pi.thresholdType": tokens ? "tokens" : "percentage" };
}

/** OMP keeps the block as dotted names. */
export function nestDotted(flat: Tree): unknown {
  const tree: Tree = {};
  for (const [key, value] of Object.entries(flat)) setAt(tree, key.split("."), value);
  return tree.relace;
}
