import { stemOf, wordsOf } from "../catalog/search/words.ts";
import { count, oneLine, printable } from "../terminal/text.ts";
import { type Action, actionsIn, commandOf, fileOf } from "./digest/actions.ts";
import { type Block, fullTextOf, type Item, imagesOf, isShareable, sum, valuesOf } from "./messages.ts";

export const RECALL_TOOL = "recall";
/** Ours takes this name when another extension has a `recall`. */
export const SPARE_RECALL_TOOL = "session_recall";
const MAX_TERMS = 24;
const PASSAGE_CHARS = 420;
/** An identifier in a query says more than the words around it. */
const NAME_WEIGHT = 2;
const DEFINING_WORDS = ["function", "def", "func", "fn", "class", "interface", "type", "const", "private", "async"];
const CANDIDATES = 60;
const MOST_IMAGES = 4;

/** A message, or a result together with its call. */
interface Source {
  item: Item;
  action: Action | undefined;
  /** 0 for the oldest, 1 for the newest. */
  recency: number;
  /** In lower case, with the call in front. */
  searched: string;
}

interface Match extends Source {
  passage: string;
  score: number;
}

function callOf(action: Action): string {
  const command = commandOf(action);
  return oneLine(command ? `$ ${command}` : (fileOf(action)?.path ?? valuesOf(action.args)), 160);
}

/** Who said it, and for a result the file or the command. */
export function speakerOf({ message: { role, toolName } }: Item, action: Action | undefined): string {
  if (role === "bashExecution") return "shell output";
  if (role !== "toolResult") return role;
  const call = action ? callOf(action) : "";
  return `${action?.tool ?? toolName ?? "tool"} result${call && ` of ${JSON.stringify(call)}`}`;
}

const lowered = new WeakMap<Item["message"], string>();

function sourcesOf(items: Item[]): Source[] {
  const actions = actionsIn(items);
  const byResult = new Map(actions.map((action) => [action.result, action]));
  // Earlier searches repeat their query and their findings, and would outrank the source.
  const searches = actions.filter(({ tool }) => tool === RECALL_TOOL || tool === SPARE_RECALL_TOOL);
  const skipped = new Set(searches.flatMap(({ call, result }) => [call, result]));
  return items.flatMap((item, at) => {
    if (!isShareable(item.message) || skipped.has(item)) return [];
    const action = item.message.role === "toolResult" ? byResult.get(item) : undefined;
    const searched =
      lowered.get(item.message) ?? `${action ? `${callOf(action)}\n` : ""}${fullTextOf(item.message)}`.toLowerCase();
    // Only short texts are kept: a copy of every file would double a long session's memory.
    if (searched.length < 2000) lowered.set(item.message, searched);
    return { item, action, searched, recency: at / items.length };
  });
}

/** The whole query, its space-separated parts, and the stems of its words. All match as substrings, in any script. */
function termsOf(query: string): string[] {
  const whole = query.toLowerCase().trim().slice(0, 300);
  const stems = wordsOf(query.slice(0, 300)).map((word) =>
    word.startsWith(stemOf(word)) ? stemOf(word) : stemOf(word).slice(0, -1),
  );
  const parts = whole.split(/\s+/).filter((part) => wordsOf(part).length > 1);
  return [...new Set([whole, ...parts, ...stems.filter((stem) => stem.length > 1)])]
    .filter(Boolean)
    .slice(0, MAX_TERMS);
}

/** In lower case. */
function identifiersIn(query: string): string[] {
  const words = query.slice(0, 300).match(/\b\w*(?:[a-z\d][A-Z]|\w_\w)\w*/g) ?? [];
  return words.slice(0, 3).map((word) => word.toLowerCase());
}

/** Whoever asks for a name is mostly after the place that defines it. */
function definitionsOf(names: string[]): string[] {
  return names.flatMap((name) => DEFINING_WORDS.map((word) => `${word} ${name}`));
}

/** Where the passage that holds the most telling terms starts, and what they weigh together. */
function bestPassage(lower: string, weights: Map<string, number>): { at: number; weight: number } {
  let best = { at: 0, weight: 0 };
  for (const term of weights.keys()) {
    let found = lower.indexOf(term);
    for (let tries = 0; found >= 0 && tries < 20; tries++, found = lower.indexOf(term, found + PASSAGE_CHARS / 4)) {
      const at = Math.max(0, found - PASSAGE_CHARS / 3);
      const passage = lower.slice(at, at + PASSAGE_CHARS);
      const weight = sum([...weights].map(([other, value]) => (passage.includes(other) ? value : 0)));
      if (weight > best.weight) best = { at, weight };
    }
  }
  return best;
}

/** A long text holds many words by chance, and of two like statements the later one is the one that holds. */
function priorOf({ searched, recency, item }: Source): number {
  return (
    (1 + 0.15 * recency + (item.message.role === "user" ? 0.1 : 0)) / (1 + 0.09 * Math.log2(1 + searched.length / 500))
  );
}

function matchOf(source: Source, weights: Map<string, number>, whole: number): Match {
  const text = fullTextOf(source.item.message);
  const call = source.action ? callOf(source.action).toLowerCase() : "";
  // A word of the call counts wherever the passage is, and the passage is chosen for the others.
  const inCall = [...weights].filter(([term]) => call.includes(term));
  const rest = new Map([...weights].filter(([term]) => !call.includes(term)));
  const { at, weight } = bestPassage(text.toLowerCase(), rest.size > 0 ? rest : weights);
  const passage = oneLine(text.slice(at, at + PASSAGE_CHARS).toWellFormed(), PASSAGE_CHARS);
  const near = (rest.size > 0 ? weight : 0) + sum(inCall.map(([, value]) => value));
  return {
    ...source,
    passage: `${at > 0 ? "…" : ""}${passage}${at + PASSAGE_CHARS < text.length ? "…" : ""}`,
    score: (near + 0.25 * whole) * priorOf(source),
  };
}

/** A scan: for one query on a session that keeps growing, it is quicker than building an index. */
function search(items: Item[], query: string, limit: number): Match[] {
  const sources = sourcesOf(items);
  const names = identifiersIn(query);
  const weights = new Map<string, number>();
  const scores = new Map<Source, number>();
  for (const term of [...termsOf(query), ...definitionsOf(names)]) {
    const holders = sources.filter(({ searched }) => searched.includes(term));
    const weight = Math.log(1 + sources.length / holders.length) * (names.includes(term) ? NAME_WEIGHT : 1);
    for (const holder of holders) scores.set(holder, (scores.get(holder) ?? 0) + weight);
    if (holders.length > 0) weights.set(term, weight);
  }
  const matches = [...scores]
    .sort(([a, first], [b, second]) => second * priorOf(b) - first * priorOf(a))
    .slice(0, CANDIDATES)
    .map(([source, whole]) => matchOf(source, weights, whole))
    .sort((a, b) => b.score - a.score);
  // A call comes back with its result, and a file that was read three times once.
  const calls = new Set(matches.map(({ action }) => action && !fileOf(action)?.isChange && action.call));
  const isBareCall = ({ item, passage }: Match): boolean => calls.has(item) && passage.startsWith("(call to");
  const isRepeat = (match: Match, at: number): boolean => {
    const middle = match.passage.slice(match.passage.length * 0.25, match.passage.length * 0.75);
    return matches
      .slice(0, at)
      .some(({ passage }) => passage === match.passage || (middle.length > 80 && passage.includes(middle)));
  };
  return matches.filter((match, at) => !isBareCall(match) && !isRepeat(match, at)).slice(0, limit);
}

/** The best matches, a line each. What a message said is a JSON string, so it cannot pass for the user's words. */
export function passagesOn(items: Item[], query: string, limit: number): string[] {
  return search(items, query, limit).map(
    ({ item, action, passage }) =>
      `- id ${item.id} (${speakerOf(item, action)}, ${count(fullTextOf(item.message).length)} characters): ${JSON.stringify(passage)}`,
  );
}

export interface Recalled {
  text: string;
  images: Block[];
}

/** `id` may end in `:OFFSET`, or in `#N` for the images from the Nth on, as a pointer gives it. */
function page(items: Item[], id: string, maxChars: number, tool: string): Recalled | undefined {
  const [, name, offset = "0", firstImage] =
    /^(.*?)(?::(\d+)|#(\d+))?$/s.exec(id.trim().replace(/^(?:id |#)/, "")) ?? [];
  const at = items.findLastIndex(
    (other) => isShareable(other.message) && (other.id === name || other.message.toolCallId === name),
  );
  const item = items[at];
  if (!item) return undefined;
  const more = (what: string, next: string): string => `[${what}: call ${tool} with {"id": "${item.id}${next}"}]`;
  const all = imagesOf(item.message);
  const from = Math.max(1, Number(firstImage ?? 1));
  // A small window has small pages, and room for fewer images.
  const images =
    Number(offset) > 0 ? [] : all.slice(from - 1, from - 1 + Math.min(MOST_IMAGES, Math.ceil(maxChars / 2500)));
  const moreImages =
    images.length > 0 && from + images.length <= all.length ? [more("More images", `#${from + images.length}`)] : [];
  if (firstImage)
    return {
      images,
      text: [`[${images.length} of ${all.length} images, from number ${from}]`, ...moreImages].join("\n"),
    };

  const around = actionsIn(items.slice(Math.max(0, at - 200), at + 200));
  const results = around.filter(({ call, result }) => call === item && result && result !== item);
  const text = [item, ...results.map(({ result }) => result as Item)]
    .map((part, index) => `${index > 0 ? `(result, id ${part.id})\n` : ""}${fullTextOf(part.message)}`)
    .join("\n");
  const start = Math.min(Number(offset), text.length);
  const cut = Math.min(text.length, start + maxChars);
  const end = /[\ud800-\udbff]/.test(text[cut - 1] ?? "") ? cut + 1 : cut;
  const source = speakerOf(
    item,
    around.find(({ result }) => result === item),
  );
  const header = `[${source}, characters ${start} to ${end} of ${text.length}]`;
  return {
    images,
    text: [
      header,
      printable(text.slice(start, end)),
      ...moreImages,
      end < text.length ? more("Continues", `:${end}`) : "[End]",
    ].join("\n"),
  };
}

/** A `recall` call's result. With both an id and a query, it searches that message. Throws a message for the model when the call is wrong. */
export function recall(
  items: Item[],
  { query, id }: { query?: string | undefined; id?: string | undefined },
  maxChars: number,
  tool = RECALL_TOOL,
): Recalled {
  const found = id?.trim() ? page(items, id, maxChars, tool) : undefined;
  const named = query?.trim() && found ? items.findLast((item) => item.id === id?.trim()) : undefined;
  const lines = named && query ? linesOn(named, query, maxChars) : [];
  if (lines.length > 0)
    return {
      text: `Lines of ${named?.id} that match, each with the id to read on from:\n${lines.join("\n")}`,
      images: [],
    };
  if (found) return found;
  if (!query?.trim()) {
    const problem = id ? `No message has the id ${JSON.stringify(oneLine(id, 40))}. ` : "";
    throw new Error(`${problem}Search with {"query": "words to find"}, then read a match whole with {"id": "its id"}.`);
  }
  const matches = passagesOn(items, query, Math.max(2, Math.min(6, Math.floor(maxChars / (PASSAGE_CHARS + 280)))));
  if (matches.length === 0)
    return { text: "Nothing in this session matches. Try other words, or part of a name.", images: [] };
  return { text: `Matches, best first. Read one whole with {"id": "…"}.\n${matches.join("\n")}`, images: [] };
}

/** The lines of one message, long ones in pieces, that hold the most of the query's terms. */
function linesOn({ id, message }: Item, query: string, maxChars: number): string[] {
  const terms = termsOf(query);
  const text = fullTextOf(message);
  const lines = [...text.matchAll(/.{1,240}(?:\s|$)|.{1,240}/gmu)].map(({ 0: line, index }) => {
    // With the start of the next piece, for a word that the cut has split.
    const lower = (line.length < 240 ? line : text.slice(index, index + 300)).toLowerCase();
    return { line, index, hits: terms.filter((term) => lower.includes(term)).length };
  });
  const most = lines.reduce((best, { hits }) => Math.max(best, hits), 1);
  return lines
    .filter(({ hits }) => hits === most)
    .slice(0, Math.floor(maxChars / 340))
    .map(
      ({ line, index }) =>
        `- ${id}:${index} ${JSON.stringify(oneLine(line.length < 240 ? line : text.slice(index, index + 300).toWellFormed(), 300))}`,
    );
}
