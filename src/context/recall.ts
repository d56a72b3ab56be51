import { stemOf, wordsOf } from "../catalog/search/words.ts";
import { count, oneLine, printable } from "../terminal/text.ts";
import { callsOf, fullTextOf, type Item, isShareable, type Message, sum } from "./messages.ts";

export const RECALL_TOOL = "recall";
const MAX_TERMS = 24;
const PASSAGE_CHARS = 420;

interface Match {
  item: Item;
  text: string;
  score: number;
  at: number;
}

function speakerOf({ role, toolName }: Message): string {
  if (role === "toolResult") return `${toolName ?? "tool"} result`;
  return role === "bashExecution" ? "shell output" : role;
}

/** Earlier searches repeat their query and their findings, and would outrank the source. */
function isRecall(message: Message): boolean {
  return message.toolName === RECALL_TOOL || callsOf(message).some(({ name }) => name === RECALL_TOOL);
}

/** The whole query, its space-separated parts, and the stems of its words. All match as substrings, in any script. */
function termsOf(query: string): string[] {
  const whole = query.toLowerCase().trim().slice(0, 300);
  const stems = wordsOf(query.slice(0, 300)).map((word) =>
    word.startsWith(stemOf(word)) ? stemOf(word) : stemOf(word).slice(0, -1),
  );
  const parts = whole.split(/\s+/).filter((part) => wordsOf(part).length > 0);
  return [...new Set([whole, ...parts, ...stems.filter((stem) => stem.length > 1)])]
    .filter(Boolean)
    .slice(0, MAX_TERMS);
}

/** Where the passage that holds the most telling terms starts, and what they weigh together. */
function bestPassage(lower: string, weights: Map<string, number>): { at: number; weight: number } {
  let best = { at: 0, weight: 0 };
  for (const term of weights.keys()) {
    let found = lower.indexOf(term);
    for (let tries = 0; found >= 0 && tries < 20; tries++, found = lower.indexOf(term, found + PASSAGE_CHARS / 2)) {
      const at = Math.max(0, found - PASSAGE_CHARS / 3);
      const passage = lower.slice(at, at + PASSAGE_CHARS);
      const weight = sum([...weights].map(([other, value]) => (passage.includes(other) ? value : 0)));
      if (weight > best.weight) best = { at, weight };
    }
  }
  return best;
}

/** A scan: for one query on a session that keeps growing, it is quicker than building an index. */
function search(items: Item[], query: string, limit: number): Match[] {
  const texts = items
    .filter(({ message }) => isShareable(message) && !isRecall(message))
    .map((item) => ({ item, text: fullTextOf(item.message), lower: "", score: 0 }));
  for (const entry of texts) entry.lower = entry.text.toLowerCase();
  const weights = new Map<string, number>();
  for (const term of termsOf(query)) {
    const holders = texts.filter(({ lower }) => lower.includes(term));
    const weight = Math.log(1 + texts.length / holders.length);
    for (const holder of holders) holder.score += weight;
    if (holders.length > 0) weights.set(term, weight);
  }
  const byScore = (a: { score: number }, b: { score: number }): number => b.score - a.score;
  return texts
    .filter(({ score }) => score > 0)
    .reverse()
    .sort(byScore)
    .slice(0, 40)
    .map(({ item, text, lower, score }) => {
      const { at, weight } = bestPassage(lower, weights);
      return { item, text, at, score: score + weight };
    })
    .sort(byScore)
    .slice(0, limit);
}

/** The best matches, a line each. What a message said is a JSON string, so it cannot pass for the user's words. */
export function passagesOn(items: Item[], query: string, limit: number): string[] {
  return search(items, query, limit).map(({ item, text, at }) => {
    const passage = oneLine(text.slice(at, at + PASSAGE_CHARS).toWellFormed(), PASSAGE_CHARS);
    const marked = `${at > 0 ? "…" : ""}${passage}${at + PASSAGE_CHARS < text.length ? "…" : ""}`;
    return `- id ${item.id} (${speakerOf(item.message)}, ${count(text.length)} characters): ${JSON.stringify(marked)}`;
  });
}

/** `id` may end in `:OFFSET`, as the previous page gives it. */
function page(items: Item[], id: string, maxChars: number): string | undefined {
  const [, name, offset = "0"] = /^(.*?)(?::(\d+))?$/s.exec(id.trim().replace(/^(?:id |#)/, "")) ?? [];
  const item = items.findLast(
    (other) => isShareable(other.message) && (other.id === name || other.message.toolCallId === name),
  );
  if (!item) return undefined;
  const text = fullTextOf(item.message);
  const start = Math.min(Number(offset), text.length);
  const cut = Math.min(text.length, start + maxChars);
  const end = /[\ud800-\udbff]/.test(text[cut - 1] ?? "") ? cut + 1 : cut;
  const next = end < text.length ? `[Continues: call recall with {"id": "${item.id}:${end}"}]` : "[End]";
  return `[${speakerOf(item.message)}, characters ${start} to ${end} of ${text.length}]\n${printable(text.slice(start, end))}\n${next}`;
}

/** The text of a `recall` call's result. Throws a message for the model when the call is wrong. */
export function recall(
  items: Item[],
  { query, id }: { query?: string | undefined; id?: string | undefined },
  maxChars: number,
): string {
  const found = id?.trim() ? page(items, id, maxChars) : undefined;
  if (found) return found;
  if (!query?.trim()) {
    const problem = id ? `No message has the id ${JSON.stringify(oneLine(id, 40))}. ` : "";
    throw new Error(`${problem}Search with {"query": "words to find"}, then read a match whole with {"id": "its id"}.`);
  }
  const lines = passagesOn(items, query, Math.max(2, Math.min(6, Math.floor(maxChars / (PASSAGE_CHARS + 100)))));
  if (lines.length === 0) return "Nothing in this session matches. Try other words, or part of a name.";
  return `Matches, best first. Read one whole with {"id": "…"}.\n${lines.join("\n")}`;
}
