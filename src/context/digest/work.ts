import { oneLine } from "../../terminal/text.ts";
import { type Block, callsOf, clip, type Item, type Message, proseOf, valuesOf } from "../messages.ts";

/** What the assistant did, as lines for the digest. Every list is newest first, so a budget cuts the oldest. */

export interface Action {
  tool: string;
  args: Record<string, unknown>;
  result?: Item;
}

const CHANGES_FILE = /edit|write|patch|replace|create/i;
const TROUBLE = /\b(?:error|fail(?:ed|ure|s)?|fatal|panic|exception|cannot|denied|not found)\b/i;

function actionOf({ name = "", arguments: args = {} }: Block): Action {
  const isGateway = name === "invoke_tool" && typeof args.toolId === "string";
  return isGateway ? { tool: String(args.toolId), args: { args: args.args } } : { tool: name, args };
}

export function actionsIn(items: Item[]): Action[] {
  const actions: Action[] = [];
  const byCall = new Map<string | undefined, Action>();
  for (const item of items) {
    const { role, command, toolCallId } = item.message;
    for (const call of callsOf(item.message)) {
      const action = actionOf(call);
      actions.push(action);
      byCall.set(call.id, action);
    }
    const answered = role === "toolResult" && byCall.get(toolCallId);
    if (answered) answered.result = item;
    if (role === "bashExecution") actions.push({ tool: "bash", args: { command }, result: item });
  }
  return actions.reverse();
}

const hasFailed = (message: Message | undefined): boolean => Boolean(message?.isError || message?.exitCode);
const pathOf = ({ args }: Action): string | undefined =>
  [args.path, args.file_path].find((value) => typeof value === "string");
const isFileAction = (action: Action): boolean =>
  Boolean(pathOf(action)) && (action.tool === "read" || CHANGES_FILE.test(action.tool));

/** The deepest folder that holds most of the absolute paths, so that it is written once. */
export function rootOf(actions: Action[]): string {
  const paths = actions.flatMap((action) => pathOf(action) ?? []).filter((path) => path.startsWith("/"));
  const counts = new Map<string, number>();
  for (const path of paths) {
    // The last folder stays with the file: `index.ts` alone says little.
    const folders = path.split("/").slice(0, -2).slice(0, 30);
    for (let depth = 2; depth <= folders.length; depth++) {
      const prefix = `${folders.slice(0, depth).join("/")}/`;
      counts.set(prefix, (counts.get(prefix) ?? 0) + 1);
    }
  }
  return [...counts]
    .filter(([, count]) => count >= paths.length * 0.8)
    .reduce((longest, [prefix]) => (prefix.length > longest.length ? prefix : longest), "");
}

export function filesOf(actions: Action[]): { changed: string[]; read: string[] } {
  const done = actions.filter((action) => isFileAction(action) && !hasFailed(action.result?.message));
  const changed = new Set(done.filter(({ tool }) => tool !== "read").map((action) => pathOf(action) ?? ""));
  return { changed: [...changed], read: [...new Set(done.map((action) => pathOf(action) ?? "")).difference(changed)] };
}

function callText(action: Action, root: string, limit: number): string {
  const { command } = action.args;
  const text =
    typeof command === "string"
      ? command.replace(/^cd \S+ && /, "")
      : isFileAction(action)
        ? pathOf(action)
        : valuesOf(action.args);
  return `${typeof command === "string" ? "$" : action.tool} ${oneLine((text ?? "").slice(0, 1000).replaceAll(root, ""), limit)}`;
}

/** As a JSON string, so that no output can start a line of its own and pass for a heading or for the user. */
function outputText(message: Message, limit: number): string {
  const lines = clip(message.output ?? proseOf(message), 20_000)
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => /\w/.test(line));
  const telling = hasFailed(message) ? lines.filter((line) => TROUBLE.test(line)) : [];
  return JSON.stringify(oneLine(telling.length > 0 ? telling.slice(0, 3).join(" | ") : (lines.at(-1) ?? ""), limit));
}

/** The latest attempt at each distinct call. */
function* latest(actions: Action[], root: string): Generator<Action> {
  const seen = new Set<string>();
  for (const action of actions) {
    const key = callText(action, root, 60);
    if (!seen.has(key)) yield action;
    seen.add(key);
  }
}

export function* commandLines(actions: Action[], root: string): Generator<string> {
  for (const action of latest(
    actions.filter((other) => !isFileAction(other)),
    root,
  )) {
    const result = action.result?.message;
    yield `- ${callText(action, root, 130)} → ${result ? `${hasFailed(result) ? "FAILED" : "ok"} ${outputText(result, 60)}` : "no result"}`;
  }
}

/** The start and end of the latest results, sharing `budget` characters. */
export function* outputLines(actions: Action[], root: string, budget: number): Generator<string> {
  const chars = Math.max(200, Math.floor(budget / Math.min(actions.length, 20)) - 160);
  for (const action of actions) {
    const { id, message } = action.result ?? {};
    if (message)
      yield `- ${callText(action, root, 80)} (recall id ${id}) → ${JSON.stringify(oneLine(clip(proseOf(message), chars), chars))}`;
  }
}

/** Recent failures that no later attempt at the same call put right. */
export function* errorLines(actions: Action[], inTail: number, root: string): Generator<string> {
  const recent = actions.slice(0, inTail + 15);
  for (const action of latest(recent, root)) {
    const { result } = action;
    if (!result || !hasFailed(result.message) || recent.indexOf(action) < inTail) continue;
    yield `- ${callText(action, root, 100)} → ${outputText(result.message, 240)}${result.id ? ` (recall id ${result.id})` : ""}`;
  }
}

/** The assistant's last words, then its answers to earlier requests, each shorter than the one before. */
export function* conclusionLines(items: Item[], longest: number): Generator<string> {
  let limit = longest;
  let isLast = true;
  for (const { id, message } of items.toReversed()) {
    const isSummary = message.role === "branchSummary";
    if (!isSummary && (message.role !== "assistant" || (callsOf(message).length > 0 && !isLast))) continue;
    const text = clip(proseOf(message), 4 * limit)
      .replace(/[*#`]{2,}|-{4,}/g, "")
      .replace(/\s+/g, " ")
      .trim();
    if (text.length < 20) continue;
    const pointer = id && text.length > limit ? ` (recall id ${id})` : "";
    yield `- ${isSummary ? "On another branch: " : ""}${clip(text, limit)}${pointer}`;
    if (callsOf(message).length === 0) limit = Math.max(240, Math.floor(limit * 0.6));
    isLast = false;
  }
}
