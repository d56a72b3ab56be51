import type { Config } from "../config/schema.ts";
import { valueAt } from "../config/tree.ts";
import { INVOKE } from "../context/invoked.ts";
import type { Item, Message } from "../context/messages.ts";
import { estimateTools } from "../context/meter.ts";
import { SEARCH, type ToolInfo } from "./layout.ts";

/** Under `auto`, declarations never grow past this share of the window. */
const DECLARED_SHARE = 0.03;
/** A tool that was last used longer ago than this is hidden again. */
const RECENT_ITEMS = 2000;

export function activationOf({
  activation,
  enableDynamicActivation,
}: Config["catalog"]): Config["catalog"]["activation"] {
  return activation === "auto" && !enableDynamicActivation ? "never" : activation;
}

/** Which secondary tools to declare. It is read from the branch, so a resumed session sends the same tool list. */
export function promotedOn(
  items: Item[],
  compactedItems: number,
  tools: ToolInfo[],
  config: Config["catalog"],
  window: number,
): Set<string> {
  const activation = activationOf(config);
  const resultsIn = (some: Item[]): Message[] =>
    some.flatMap(({ message }) => (message.role === "toolResult" && !message.isError ? message : []));
  if (activation === "never" || tools.length === 0) return new Set();
  if (activation === "always") {
    const searches = resultsIn(items).filter(({ toolName }) => toolName === SEARCH);
    return new Set(searches.flatMap((result) => (valueAt(result, ["details", "strong"]) ?? []) as string[]));
  }

  const used = resultsIn(items.slice(Math.max(0, compactedItems - RECENT_ITEMS), compactedItems)).map((result) =>
    result.toolName === INVOKE ? valueAt(result, ["details", "toolId"]) : result.toolName,
  );
  const promoted: ToolInfo[] = [];
  for (const name of new Set(used.reverse())) {
    const tool = tools.find((other) => other.name === name);
    if (tool && estimateTools([...promoted, tool]) <= window * DECLARED_SHARE) promoted.push(tool);
  }
  return new Set(promoted.map(({ name }) => name));
}
