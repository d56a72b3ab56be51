import { isTree, type Tree } from "../config/tree.ts";
import { fieldsIn, resolved, takesText } from "./schema.ts";

/** Small models misname and misnest arguments. These read what was plainly meant. */

const INVOKE_SHAPE =
  'Call invoke_tool as {"toolId": "the tool\'s name", "args": {"parameter": "value"}}. search_capabilities finds the names.';
const ID_KEYS = ["toolId", "tool_id", "toolName", "tool_name", "tool", "id", "name"];
const ARGS_KEYS = ["args", "arguments", "parameters", "params", "input"];

function parsed(value: unknown): unknown {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

/** The first of `keys` that holds text. A lone text value counts under any name. */
export function textArgument(raw: unknown, keys: string[], shape: string): string {
  const tree = isTree(raw) ? raw : { raw };
  const texts = Object.values(tree).filter((value) => typeof value === "string");
  const text =
    keys.map((key) => tree[key]).find((value) => typeof value === "string") ??
    (texts.length === 1 ? texts[0] : undefined);
  if (!text?.trim()) throw new Error(shape);
  return text.trim();
}

export function invokeArguments(raw: unknown): { toolId: string; args: Tree } {
  const call = parsed(raw);
  if (!isTree(call)) throw new Error(INVOKE_SHAPE);
  const idKey = ID_KEYS.find((key) => typeof call[key] === "string");
  const argsKey = ARGS_KEYS.find((key) => key in call);
  const args = argsKey
    ? parsed(parsed(call[argsKey] || {}))
    : Object.fromEntries(Object.entries(call).filter(([key]) => key !== idKey));
  if (!isTree(args)) throw new Error(`args must be a JSON object. ${INVOKE_SHAPE}`);
  const holdsWholeCall = argsKey && "toolId" in args && (!idKey || args.toolId === call[idKey]);
  if (holdsWholeCall) return invokeArguments(args);
  if (!idKey) throw new Error(`toolId is missing. ${INVOKE_SHAPE}`);
  return { toolId: String(call[idKey]).trim(), args };
}

/** Parses text given for a parameter that takes no text. pi would wrap a JSON list in another list. */
export function parseStructured(args: Tree, parameters: unknown): Tree {
  const properties = fieldsIn(resolved(parameters));
  return Object.fromEntries(
    Object.entries(args).map(([key, value]) => [key, takesText(properties[key]) ? value : parsed(value)]),
  );
}

const CALL = /<tool_call>\s*<function=([^>\s]+)>([\s\S]*?)<\/function>\s*<\/tool_call>\s*/g;
const PARAMETER = /<parameter=([^>\s]+)>\n?([\s\S]*?)\n?<\/parameter>/g;

/** Strata leaves a call to an undeclared tool in the reply's text. Only calls that end the text count: others are examples. */
export function trailingCalls(text: string): { before: string; calls: { name: string; args: Tree }[] } {
  const calls: { name: string; args: Tree }[] = [];
  let end = text.length;
  for (const { 0: whole, 1: name = "", 2: body = "", index } of [...text.matchAll(CALL)].reverse()) {
    if (index + whole.length !== end) break;
    calls.unshift({
      name,
      args: Object.fromEntries([...body.matchAll(PARAMETER)].map(([, key, value]) => [key, value])),
    });
    end = index;
  }
  return { before: text.slice(0, end).trimEnd(), calls };
}
