import { isTree } from "../../config/tree.ts";
import { oneLine } from "../../terminal/text.ts";
import { callsOf, type Item, proseOf } from "../messages.ts";
import { fairShare } from "../shorten.ts";
import { type Action, hasSucceeded, wordsOfTool } from "./actions.ts";
import { fit, indented, outline, type Pen } from "./layout.ts";

/** The thread of the work: the request, what the model said around it, and the lists that it keeps. */

/** Messages that steered a run count as its request, up to this many. */
const MOST_REQUESTS = 4;
/** A remark cut shorter than this says nothing. */
const SMALLEST_REMARK_TOKENS = 40;

export interface Run {
  /** The user's messages that the run answers. */
  requests: Item[];
  /** The last thing that the model said before them. */
  answerBefore: Item | undefined;
  /** All that it has said since. */
  remarks: Item[];
  /** Earlier final answers and branch summaries, newest first. */
  earlier: Item[];
  /** What extensions have added since the request. */
  notes: Item[];
}

const hasSpoken = ({ message }: Item): boolean => message.role === "assistant" && proseOf(message).trim() !== "";
const isFinal = ({ message }: Item): boolean => message.role === "assistant" && callsOf(message).length === 0;

export const isList = ({ message }: Item): boolean => /^\W{0,6}2[.)] /m.test(proseOf(message));

export function latestRun(items: Item[]): Run {
  let start = items.findLastIndex(({ message }) => message.role === "user");
  const requests = items.slice(Math.max(0, start), start + 1);
  for (let at = start - 1; at >= 0 && requests.length < MOST_REQUESTS && !isFinal(items[at] as Item); at--) {
    if (items[at]?.message.role !== "user") continue;
    requests.unshift(items[at] as Item);
    start = at;
  }
  const before = items.slice(Math.max(0, start - 400), Math.max(0, start));
  const since = items.slice(start + 1);
  const answerBefore = before.findLast(hasSpoken);
  const isAnswer = (item: Item): boolean => item !== answerBefore && isFinal(item) && hasSpoken(item);
  const earlier = [
    ...before.filter(isAnswer),
    ...[...before, ...since].filter(({ message }) => message.role === "branchSummary"),
  ];
  const notes = since.filter(({ message }) => message.role === "custom");
  return { requests, answerBefore, remarks: since.filter(hasSpoken), earlier: earlier.reverse(), notes };
}

export function spoken({ id, message }: Item, tokens: number, pen: Pen): string {
  const whole = proseOf(message);
  const text = outline(whole, tokens, pen);
  return `-${indented(text).slice(1)}${text === whole ? "" : pen.pointer(id, "shortened; whole in ")}`;
}

/** The remarks in their order. When there are too many, plans and the first and latest remarks outlast the rest. */
export function remarkLines(remarks: Item[], tokens: number, pen: Pen): string[] {
  const sizeOf = ({ message }: Item): number => pen.size(indented(proseOf(message))) + 2;
  const isPlan = (item: Item): boolean => item === remarks[0] || isList(item);
  const kept = new Map<Item, number>();
  let left = tokens;
  for (const item of [...remarks.slice(-1), ...remarks.filter(isPlan), ...remarks.toReversed()]) {
    const least = Math.min(sizeOf(item), SMALLEST_REMARK_TOKENS * (isPlan(item) ? 6 : 1) + 15);
    if (kept.has(item) || least > left) continue;
    kept.set(item, least);
    left -= least;
  }
  const more = fairShare(
    [...kept].map(([item, least]) => sizeOf(item) - least),
    left,
  );
  return remarks.flatMap((item, at) => {
    const least = kept.get(item);
    if (least === undefined) return at === 0 || kept.has(remarks[at - 1] as Item) ? "[…]" : [];
    return spoken(item, least + more >= sizeOf(item) ? Infinity : least + more - 15, pen);
  });
}

const STATE_KEY = /^(?:status|state|done|completed|checked)$/;

/** The first list of things with a state, however deep. */
function listIn(value: unknown, depth = 0): unknown[] | undefined {
  if (
    Array.isArray(value) &&
    value.some((entry) => isTree(entry) && Object.keys(entry).some((key) => STATE_KEY.test(key)))
  )
    return value;
  if (!value || typeof value !== "object" || depth > 3) return undefined;
  return Object.values(value).reduce<unknown[] | undefined>(
    (found, inner) => found ?? listIn(inner, depth + 1),
    undefined,
  );
}

function entryText(entry: unknown): string {
  if (!isTree(entry)) return oneLine(String(entry), 300);
  const text = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));
  return oneLine(
    Object.entries(entry)
      .map(([key, value]) => `${key}: ${text(value)}`)
      .join(", "),
    400,
  );
}

/** A tool that is given its whole list each time has it in its last call. One that changes it a step at a time may report it. */
function stateOf(calls: Action[]): string[] {
  const reported = (action: Action): unknown[] | undefined => {
    const details = action.result?.message.details;
    const isEmptied =
      isTree(details) && Object.values(details).some((value) => Array.isArray(value) && value.length === 0);
    return (
      listIn(details) ??
      listIn(action.args) ??
      (isEmptied && calls.some((call) => listIn(call.result?.message.details)) ? [] : undefined)
    );
  };
  const from = calls.findLastIndex(reported);
  const last = calls.at(-1) as Action;
  const plain = from < 0 ? Object.values(last.args).find(Array.isArray) : undefined;
  if (plain) return plain.map(entryText);
  const steps = calls
    .slice(from + 1)
    .slice(-40)
    .map(({ args }) => `(call) ${entryText(args)}`);
  return [...(from < 0 ? [] : (reported(calls[from] as Action) ?? [])).map(entryText), ...steps];
}

/** The latest state of each list that the model keeps through a tool. */
export function listLines(actions: Action[], tokens: number, pen: Pen): string[] {
  const keepsList = (action: Action): boolean =>
    /\b(?:todos?|to do|plan|checklist|task (?:list|create|update)|(?:create|add|update|manage) tasks?)\b/.test(
      wordsOfTool(action),
    ) || Boolean(listIn(action.args));
  const byTool = Map.groupBy(
    actions.filter((action) => hasSucceeded(action) && keepsList(action)),
    ({ tool }) => tool,
  );
  const lists = [...byTool]
    .map(([tool, calls]) => [tool, stateOf(calls)] as const)
    .filter(([, entries]) => entries.length > 0);
  return lists.flatMap(([tool, entries]) => {
    const numbered = entries.map((entry, at) => `${at + 1}. ${entry}`).join("\n");
    return fit([`${oneLine(tool, 60)}:\n${indented(outline(numbered, tokens / lists.length - 30, pen))}`], tokens, pen);
  });
}
