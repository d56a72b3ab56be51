import type { Config } from "../../config/schema.ts";
import { valueAt } from "../../config/tree.ts";
import type { Message } from "../../digest/messages.ts";
import { declarationTokens, INVOKE, SEARCH, type ToolInfo } from "./layout.ts";

/** Under `auto`, declarations never grow past this share of the window. */
const DECLARED_SHARE = 0.03;

export function activationOf({
  activation,
  enableDynamicActivation,
}: Config["catalog"]): Config["catalog"]["activation"] {
  return activation === "auto" && !enableDynamicActivation ? "never" : activation;
}

/** Which secondary tools to declare. It is read from the branch, so a resumed session sends the same tool list. */
export function promotedOn(
  branch: { type: string; message?: Message }[],
  tools: ToolInfo[],
  config: Config["catalog"],
  window: number,
): Set<string> {
  const activation = activationOf(config);
  const resultsIn = (entries: typeof branch): Message[] =>
    entries.flatMap(({ message }) => (message?.role === "toolResult" && !message.isError ? message : []));
  if (activation === "never") return new Set();
  if (activation === "always") {
    return new Set(
      resultsIn(branch).flatMap((result) =>
        result.toolName === SEARCH ? ((valueAt(result, ["details", "strong"]) ?? []) as string[]) : [],
      ),
    );
  }

  const compacted = branch.slice(
    0,
    Math.max(
      0,
      branch.findLastIndex(({ type }) => type === "compaction"),
    ),
  );
  const used = resultsIn(compacted).map((result) =>
    result.toolName === INVOKE ? valueAt(result, ["details", "toolId"]) : result.toolName,
  );
  const promoted: ToolInfo[] = [];
  for (const name of new Set(used.reverse())) {
    const tool = tools.find((other) => other.name === name);
    if (tool && declarationTokens([...promoted, tool]) <= window * DECLARED_SHARE) promoted.push(tool);
  }
  return new Set(promoted.map(({ name }) => name));
}
