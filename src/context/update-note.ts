import { isDeepStrictEqual as same } from "node:util";
import { diffLines } from "diff";
import { SEARCH } from "../catalog/layout.ts";
import { manualOf } from "../catalog/signature.ts";
import type { ChatTool } from "../server/wire.ts";
import { oneLine } from "../terminal/text.ts";
import { INVOKE } from "./invoked.ts";

/** What stands in front of the conversation. */
export interface Head {
  system: string;
  tools: ChatTool[];
}

/** The start of a line is enough to say which one no longer holds. */
const QUOTED_CHARS = 160;

const framed = (lines: string[]): string =>
  `<system-update>\n${lines.join("\n").replaceAll("</system-update>", "‹/system-update>")}\n</system-update>`;
const linesOf = (text: string): string[] => text.split("\n").filter((line) => line.trim());
const part = (title: string, lines: string[]): string[] => (lines.length > 0 ? [title, ...lines] : []);

/** Undefined when most of the text has changed. */
function textChanges(before: string, after: string): string[] | undefined {
  const changes = diffLines(`${before}\n`, `${after}\n`, { maxEditLength: 600 });
  if (!changes) return undefined;
  const textOf = (kind: "added" | "removed"): string =>
    changes.flatMap((change) => (change[kind] ? change.value : [])).join("");
  const [added, removed] = [textOf("added"), textOf("removed")];
  if (removed.length > before.length / 2 || added.length > after.length / 2) return undefined;
  const standing = new Set(linesOf(after));
  const gone = linesOf(removed).filter((line) => !standing.has(line));
  return [
    ...part(
      "These lines of your instructions no longer hold:",
      gone.map((line) => `~ ${oneLine(line, QUOTED_CHARS)}`),
    ),
    ...part("Follow these instructions from now on:", linesOf(added)),
  ];
}

/** Undefined when the model would have no way to call a tool that it should have. */
function toolChanges(declared: ChatTool[], before: ChatTool[], after: ChatTool[]): string[] | undefined {
  const has = (tools: ChatTool[], name: string): boolean => tools.some((tool) => tool.function.name === name);
  const holds = (tools: ChatTool[], tool: ChatTool): boolean => tools.some((other) => same(other, tool));
  const names = (tools: ChatTool[]): string => tools.map((tool) => tool.function.name).join(", ");
  const removed = before.filter((tool) => !has(after, tool.function.name));
  const {
    back = [],
    changed = [],
    added = [],
  } = Object.groupBy(
    after.filter((tool) => !holds(before, tool)),
    (tool) => (holds(declared, tool) ? "back" : has(declared, tool.function.name) ? "changed" : "added"),
  );
  if (added.length > 0 && (!has(declared, INVOKE) || !has(after, INVOKE) || has(added, SEARCH))) return undefined;
  const manuals = (tools: ChatTool[]): string[] =>
    tools.map(
      ({ function: { name, description = "", parameters } }) => `- ${manualOf({ name, description, parameters })}`,
    );
  return [
    ...(removed.length > 0 ? [`These tools are gone, and a call to one is refused: ${names(removed)}`] : []),
    ...(back.length > 0 ? [`These tools are back as declared: ${names(back)}`] : []),
    ...part("These tools have changed:", manuals(changed)),
    ...part(`New tools. Call each through ${INVOKE}, with its name as toolId:`, manuals(added)),
  ];
}

/** Tells a model whose prompt starts with `declared`, and which knows `before`, of `after`. Undefined if a note will not do. */
export function updateNote(declared: Head, before: Head, after: Head): string | undefined {
  const text = textChanges(before.system, after.system);
  const tools = toolChanges(declared.tools, before.tools, after.tools);
  if (!text || !tools) return undefined;
  const lines = [...tools, ...text];
  return lines.length > 0
    ? framed(["The system prompt has changed. This is part of it, and not from the user.", ...lines])
    : "";
}

export function standingNote(message: string, holds: boolean): string {
  return framed([
    `The earlier message that starts ${JSON.stringify(oneLine(message, QUOTED_CHARS / 2))} ${holds ? "holds again" : "no longer holds"}.`,
  ]);
}
