import { oneLine } from "../../terminal/text.ts";
import { clip, type Item, imagesOf, type Message, proseOf, valuesOf } from "../messages.ts";
import { type Action, hasSucceeded, wordsOfTool } from "./actions.ts";
import { indented, outline, type Pen, quoted } from "./layout.ts";
import { userMessageOf } from "./markup.ts";
import { choosePassages, type Passage, passagesOf } from "./passages.ts";

/** A reply this short may mean nothing without the question before it. */
const SHORT_REPLY_CHARS = 80;
const QUESTION = { chars: 900, tokens: 160 };
/** A tool that returns more than this is not passing on what a person answered. */
const LONGEST_ANSWER_CHARS = 4000;
/** Older messages than this many are not weighed at all, but for the first. */
const MOST_MESSAGES = 1500;

/** Something that the user said: a message, or an answer through a tool. */
interface Utterance {
  id: string;
  passages: Passage[];
  /** What it answers, and what came with it. */
  before: string;
  after: string;
  isThroughTool?: boolean;
}

const split = new WeakMap<Message, Passage[]>();

/** What came with a message, which is not the user's own words. */
function extrasOf({ id, message }: Item, pen: Pen): string {
  const images = imagesOf(message).length;
  const extras = [
    ...userMessageOf(message).attachments.map(({ path }) => oneLine(path, 200)),
    ...(images > 0 ? [`${images} image(s)`] : []),
  ];
  return extras.length > 0 ? `\nAttached: ${extras.slice(0, 12).join(", ")}${pen.pointer(id)}` : "";
}

export function wholeMessage(item: Item, pen: Pen): string {
  const { typed } = userMessageOf(item.message);
  return `${typed && quoted(typed)}${extrasOf(item, pen)}\n`;
}

/** The end of the answer that a short reply responds to, if that asked something or offered a choice. */
function questionBefore(typed: string, previous: Message | undefined, pen: Pen): string {
  if (typed.length > SHORT_REPLY_CHARS || previous?.role !== "assistant") return "";
  const whole = proseOf(previous);
  const end = whole.length > QUESTION.chars ? whole.slice(-QUESTION.chars).replace(/^.*\n/, "") : whole;
  const picks =
    /\d|\b(?:the (?:first|second|third|last|latter|former)|both|option|[b-d])\b|^(?:a|first|second|third|all)\W*$/i.test(
      typed,
    ) && /^\s*(?:\W{0,4}\w[.)]|[-*]) /m.test(end);
  const asks = /[?？]/.test(end.slice(-400));
  if (!end.trim() || !(picks || asks || typed.length < 25)) return "";
  const offer =
    picks || asks ? outline(end.toWellFormed(), QUESTION.tokens, pen) : clip(end.trim().split("\n").at(-1) ?? "", 200);
  return `You had said:\n${indented(offer)}\n`;
}

function answerIn(action: Action): Utterance | undefined {
  const isQuestion =
    /\b(?:ask|questions?|questionnaire|interview|clarif\w+|survey|poll|confirm|choose|user input|prompt user|human)\b/.test(
      wordsOfTool(action),
    ) ||
    "question" in action.args ||
    "questions" in action.args;
  const text = isQuestion && action.result && hasSucceeded(action) ? proseOf(action.result.message).trim() : "";
  if (!action.result || !text || text.length > LONGEST_ANSWER_CHARS) return undefined;
  const asked = oneLine(clip(valuesOf(action.args), 400));
  const before = `You asked through ${oneLine(action.tool, 60)}: ${asked}\nIt returned this answer:\n`;
  return { id: action.result.id, passages: [{ text, isTyped: true }], before, after: "", isThroughTool: true };
}

function utterancesIn(items: Item[], actions: Action[], shownElsewhere: Set<Item>, pen: Pen): Utterance[] {
  const answers = new Map(actions.map((action) => [action.result, action]));
  const places = [...items.keys()].filter((at) => items[at]?.message.role === "user" || answers.has(items[at]));
  const said = new Map<string, Utterance>();
  const messages = places.filter((at) => items[at]?.message.role === "user");
  const oldest = messages.at(-MOST_MESSAGES) ?? 0;
  for (const at of places.filter((place) => place >= oldest || place === messages[0])) {
    const item = items[at] as Item;
    const action = answers.get(item);
    let utterance = action && answerIn(action);
    if (!action && !shownElsewhere.has(item)) {
      const { typed } = userMessageOf(item.message);
      const passages = split.get(item.message) ?? passagesOf(typed);
      split.set(item.message, passages);
      utterance = {
        id: item.id,
        passages,
        before: questionBefore(typed, items[at - 1]?.message, pen),
        after: extrasOf(item, pen),
      };
    }
    if (!utterance) continue;
    // A message said again counts where it was last said: it may bring back a rule that was lifted in between.
    const key = [utterance.before, utterance.after, ...utterance.passages.map(({ text }) => text)].join("");
    said.delete(key);
    if (key) said.set(key, utterance);
  }
  return [...said.values()];
}

function render({ id, passages, before, after, isThroughTool }: Utterance, kept: Set<Passage>, pen: Pen): string {
  const parts = passages.map((passage, at) => {
    if (kept.has(passage)) return passage.text;
    return at === 0 || kept.has(passages[at - 1] as Passage) ? "[…]\n" : "";
  });
  const text = parts.join("");
  const isWhole = passages.every((passage) => kept.has(passage));
  return `${before}${text && (isThroughTool ? indented(text) : quoted(text))}${isWhole ? "" : `\nShortened${pen.pointer(id, "whole in ")}.`}${after}\n`;
}

/** Everything that the user typed, word for word and oldest first, in `tokens`. Pastes and what does not fit leave a mark. */
export function userWords(
  items: Item[],
  actions: Action[],
  shownElsewhere: Set<Item>,
  tokens: number,
  pen: Pen,
): string[] {
  const utterances = utterancesIn(items, actions, shownElsewhere, pen);
  const typed = utterances.flatMap(({ passages, before, after }) =>
    passages
      .filter(({ isTyped }) => isTyped)
      .map((passage, at) => ({ passage, cost: pen.size(quoted(passage.text) + (at === 0 ? before + after : "")) + 2 })),
  );
  const texts = typed.map(({ passage }) => passage.text);
  const costs = typed.map(({ cost }) => cost);
  // The marks of the gaps are known only once the choice is made.
  for (let room = tokens; ; room *= 0.85) {
    const kept = new Set([...choosePassages(texts, costs, room)].map((at) => typed[at]?.passage as Passage));
    const lines: string[] = [];
    let left = 0;
    for (const utterance of [...utterances, undefined]) {
      const isShown = utterance?.passages.some((passage) => kept.has(passage));
      if (utterance && !isShown) left++;
      else {
        if (left > 0) lines.push(`[… ${left} message(s) left out …]\n`);
        if (utterance) lines.push(render(utterance, kept, pen));
        left = 0;
      }
    }
    if (kept.size === 0 || pen.size(lines.join("\n")) <= tokens) return lines;
  }
}
