import { matchesGlob } from "../config/globs.ts";
import type { Config } from "../config/schema.ts";
import { INVOKE } from "../context/invoked.ts";
import { sum } from "../context/messages.ts";
import { estimateTools } from "../context/meter.ts";
import { RECALL_TOOL, SPARE_RECALL_TOOL } from "../context/recall.ts";
import { estimateTokens } from "../context/tokens.ts";
import type { Skill } from "./skills.ts";

export const SEARCH = "search_capabilities";
export const SKILL = "get_skill_content";
export const GATEWAY = [SEARCH, INVOKE, SKILL];

/** Below this the gateway's own text and its extra round trips cost more than hiding saves. */
const SMALL_CATALOG_TOKENS = 1000;
const LISTING_CHARS = 1500;

export interface ToolInfo {
  name: string;
  description: string;
  parameters: unknown;
  /** What the tool would add to the system prompt. */
  guidelines?: readonly string[];
}

export interface Layout {
  /** Tools whose declarations stay out of requests. */
  hidden: ToolInfo[];
  /** Skills that leave the system prompt. */
  pruned: Skill[];
}

export function tokensOf({ hidden, pruned }: Layout): number {
  return estimateTools(hidden) + sum(pruned.map(({ listing }) => estimateTokens(listing)));
}

export function isSecondary({ name }: ToolInfo, config: Config["catalog"]): boolean {
  // Whoever pins `bash` means the shell, which on Windows has another name.
  if (name === "powershell" && config.alwaysActiveTools.includes("bash")) return false;
  return (
    ![RECALL_TOOL, SPARE_RECALL_TOOL, ...GATEWAY].includes(name) &&
    !config.alwaysActiveTools.some((glob) => matchesGlob(name, glob))
  );
}

/** `costsReread`: the conversation has begun without the catalog, and a note could announce a few new tools. */
export function isWorthHiding(layout: Layout, costsReread = false): boolean {
  return tokensOf(layout) >= SMALL_CATALOG_TOKENS * (costsReread ? 3 : 1);
}

/** Names with a shared `server__` start are grouped under it. Past the limit, a group shows its first few and a count. */
export function listNames(names: string[]): string {
  const groups = [...Map.groupBy(names.toSorted(), (name) => /^.*__/.exec(name)?.[0] ?? "")];
  const list = (most: number): string =>
    groups
      .map(([prefix, members]) => {
        const shown = members.slice(0, most).map((name) => name.slice(prefix.length));
        const all = members.length > most ? [...shown, `+${members.length - most}`] : shown;
        return prefix && members.length > 1 ? `${prefix}{${all.join(",")}}` : prefix + all.join(" ");
      })
      .join(" ");
  const fitting = [Infinity, 60, 30, 12, 5, 2].map(list).find((text) => text.length <= LISTING_CHARS);
  return fitting ?? `${list(1).slice(0, LISTING_CHARS).replace(/ \S*$/, "")} and more, ${names.length} in all`;
}

/** A model does not search for what it cannot imagine, so the names are listed once. */
export function searchDescription({ hidden, pruned }: Layout): string {
  const part = (title: string, named: { name: string }[]): string =>
    named.length > 0 ? ` ${title}: ${listNames(named.map(({ name }) => name))}.` : "";
  return `Find tools, and skills (task guides).${part(`Tools (run with ${INVOKE})`, hidden)}${part("Skills", pruned)}`;
}
