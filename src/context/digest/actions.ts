import { isTree } from "../../config/tree.ts";
import { INVOKE } from "../invoked.ts";
import { type Block, callsOf, type Item } from "../messages.ts";

/** A tool call with its result, or a command that the user ran. */
export interface Action {
  tool: string;
  args: Record<string, unknown>;
  call: Item;
  result?: Item;
}

const CHANGES_FILE = /edit|write|patch|replace|create|append|insert|save|move|rename|delete|remove/i;
const READS_FILE = /^(?:.*__)?(?:read|view|read_(?:text_)?file)$/i;
/** OMP names the lines to read after the path. */
const LINE_RANGE = /:\d[\d,+-]*$/;

function actionOf({ name = "", arguments: args = {} }: Block, call: Item): Action {
  const isGateway = name === INVOKE && typeof args.toolId === "string";
  return isGateway
    ? { tool: String(args.toolId), args: isTree(args.args) ? args.args : {}, call }
    : { tool: name, args, call };
}

/** Oldest first. */
export function actionsIn(items: Item[]): Action[] {
  const actions: Action[] = [];
  const byCall = new Map<string | undefined, Action>();
  for (const item of items) {
    const { role, command, toolCallId } = item.message;
    for (const call of callsOf(item.message)) {
      const action = actionOf(call, item);
      actions.push(action);
      byCall.set(call.id, action);
    }
    const answered = role === "toolResult" && byCall.get(toolCallId);
    if (answered) answered.result = item;
    if (role === "bashExecution") actions.push({ tool: "bash", args: { command }, call: item, result: item });
  }
  return actions;
}

export function hasFailed({ result }: Action): boolean {
  return Boolean(result?.message.isError || result?.message.exitCode);
}

export function hasSucceeded(action: Action): boolean {
  return Boolean(action.result) && !hasFailed(action);
}

export function commandOf({ args }: Action): string | undefined {
  return typeof args.command === "string" && !pathIn(args) ? args.command : undefined;
}

function pathIn(args: Action["args"]): string | undefined {
  return [args.path, args.file_path, args.filePath, args.file, args.filename].find(
    (value) => typeof value === "string",
  );
}

/** The file that the action reads or changes. */
export function fileOf({ tool, args }: Action): { path: string; isChange: boolean; isPart: boolean } | undefined {
  const path = pathIn(args);
  const isChange = CHANGES_FILE.test(tool);
  if (!path || !(isChange || READS_FILE.test(tool))) return undefined;
  const isPart = LINE_RANGE.test(path) || Boolean(args.limit) || Number(args.offset ?? 1) > 1;
  return { path: path.replace(LINE_RANGE, ""), isChange, isPart };
}

/** A tool's name as words: `askUser` and `ask_user` are both `ask user`. */
export function wordsOfTool({ tool }: Action): string {
  return tool
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replace(/[^a-z]+/gi, " ")
    .toLowerCase();
}
