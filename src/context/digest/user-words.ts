import { wordsOf } from "../../catalog/search/words.ts";
import { type Item, proseOf, sum } from "../messages.ts";

/** A message up to this long is taken as typed. A longer one may hold a paste, and is weighed a line at a time. */
const TYPED_CHARS = 700;
/** How far into a long message, from either end, typed text usually reaches. */
const EDGE_CHARS = 400;
const LONGEST_PASSAGE = 700;
const LATEST_MESSAGES = 3;
const RECENT_MESSAGES = 15;

/** Words that mark a standing rule. They only raise a passage's rank: short and prose-like ones rank high in any language. */
const RULE = new RegExp(
  [
    String.raw`(?<![\p{L}])(?:never|always|must|don['’]?t|do not|should ?n['’o]+t|no more|only|avoid|unless|without|rules?|remember|important|from now on|make sure|forbidden|prefer|stop \w+ing|^no [a-z]|you (?:may|can now)|(?:is|are|'re) allowed|after all|any ?more`,
    "nunca|siempre|sempre|jam[aá]is?|jamás|toujours|interdit|ne \\S+ pas|règle|regla|regra|regola|não|prohibido|mai|vietato|soha|mindig|älä|aina|niciodată",
    "nie|niemals|immer|nicht|keine?|regel|nooit|altijd|niet|aldrig|alltid|nigdy|zawsze|nikdy|vždy|asla|her zaman|sakın|jangan|selalu|không|luôn|đừng",
    String.raw`никогда|всегда|нельзя|не|правило|ніколи|завжди|ποτέ|πάντα|لا|دائما|أبدا|هرگز|אל|תמיד|कभी|हमेशा|मत)(?![\p{L}])`,
    "别|不要|不得|不能|不准|禁止|必须|必須|务必|永远|始终|一律|规则|ないで|ないこと|必ず|絶対|常に|ルール|절대|항상|반드시|금지|규칙|지 ?마|말고|말 것|ห้าม|ต้อง",
  ].join("|"),
  "iu",
);

/** Lower is kept first. */
const RANK = { rule: 0, firstOrLatest: 1, ruleInPaste: 2, typed: 3, routine: 4, edge: 5, prose: 6, paste: 7 };

interface Passage {
  text: string;
  message: number;
  rank: number;
  kept?: boolean;
}

/** Starts with a word, as a sentence or a list item does, and is mostly words. Logs and code are not. */
function isProse(text: string): boolean {
  const tokens = text
    .replace(/^\s*(?:[-*•]|\d{1,2}[.)]) /, "")
    .replace(/`[^`]*`/g, "code")
    .trim()
    .split(/\s+/);
  const words = tokens.map(
    (token) => /^[("'*¿¡]*[\p{L}\p{M}][\p{L}\p{M}\p{P}]*$/u.test(token) && !/[_{}[\]]/.test(token),
  );
  return !/^\s{2}\s*[^-*•\d\s]/.test(text) && words[0] === true && words.filter(Boolean).length >= tokens.length * 0.6;
}

/** Lines that differ only in their numbers come from a program, or are routine. */
const shapeOf = (text: string): string => text.trim().replace(/\d+/g, "0");

/** Lines, and the sentences of a long line. Joined again they give the text back exactly. */
function split(text: string): string[] {
  if (text.length <= TYPED_CHARS) return [text];
  return text
    .split(/(?<=\n)(?!\n)/)
    .flatMap((line) => (line.length > LONGEST_PASSAGE ? line.split(/(?<=[.!?] |[。！？])/) : line))
    .flatMap((part) => (part.length > LONGEST_PASSAGE ? (part.match(/[\s\S]{1,300}/gu) ?? []) : part));
}

function passagesOf(
  parts: string[],
  message: number,
  isFirstOrLatest: boolean,
  isRare: (part: string) => boolean,
): Passage[] {
  const length = sum(parts.map((part) => part.length));
  const isTyped = parts.length === 1;
  const prose = parts.map((part) => isRare(part) && (isTyped || isProse(part)));
  const isAmongData = prose.filter(Boolean).length < parts.length * 0.1;
  let offset = 0;
  return parts.map((text, index): Passage => {
    const atEdge = offset < EDGE_CHARS || offset + text.length > length - EDGE_CHARS;
    const inOpening = offset < 4 * EDGE_CHARS;
    offset += text.length;
    const isOuter = index === 0 || index === parts.length - 1;
    const isSentence = prose[index] === true;
    const isRule = (isTyped || isRare(text)) && RULE.test(text);
    const applies: [boolean, number][] = [
      [isRule && (isTyped || (isSentence && atEdge)), RANK.rule],
      [isFirstOrLatest && (isOuter || (isSentence && (atEdge || inOpening))), RANK.firstOrLatest],
      [isRule && (isSentence || isOuter), RANK.ruleInPaste],
      // A sentence among lines of logs or code was most likely typed.
      [isSentence && (isOuter || isAmongData), RANK.typed],
      [isTyped || isRule || (isSentence && atEdge) || (isOuter && isProse(text)), RANK.routine],
      [atEdge && isRare(text), RANK.edge],
      [isSentence, RANK.prose],
    ];
    return { text, message, rank: applies.find(([holds]) => holds)?.[1] ?? RANK.paste };
  });
}

/** The kept passages of one message, quoted, with a mark at each gap. */
function quote(passages: Passage[]): string {
  const parts = passages.map(({ text, kept }, index) =>
    kept ? text : index === 0 || passages[index - 1]?.kept ? "[…]\n" : "",
  );
  return parts.join("").trim().replace(/^/gm, "> ");
}

/** A skill that the user invoked arrives with its whole text in front of their own words. */
function typedText(item: Item): string {
  return proseOf(item.message)
    .replace(/^<skill name="([^"]*)"[\s\S]*?<\/skill>\s*/, "/skill:$1 ")
    .trim();
}

/**
 * The user's messages word for word, oldest first. Rules and the first and latest requests may take up to `most`
 * characters; the rest fills what is left of `usual`.
 */
export function userWords(items: Item[], usual: number, most: number): string[] {
  const said = new Map<string, Item>();
  for (const item of items.filter(({ message }) => message.role === "user")) {
    // A message said again counts where it was last said: it may bring back a rule that was lifted in between.
    said.delete(typedText(item));
    said.set(typedText(item), item);
  }
  said.delete("");
  const texts = [...said.keys()].map(split);
  // The same rule said often is still one wording, and so still rare.
  const wordings = Map.groupBy(new Set(texts.flat().map((part) => part.trim())), shapeOf);
  const isRare = (part: string): boolean => (wordings.get(shapeOf(part))?.length ?? 0) <= (isProse(part) ? 20 : 2);
  const messages = [...said.values()].map(({ id }, index) => ({
    id,
    passages: passagesOf(texts[index] ?? [], index, index === 0 || index >= said.size - LATEST_MESSAGES, isRare),
  }));

  // Rules go shortest first, which keeps the most. So does other text, but later if its words are the user's usual ones,
  // and sooner if it is recent.
  const vocabulary = [...said.keys()].map((text) => new Set(wordsOf(text.slice(0, TYPED_CHARS))));
  const uses = Map.groupBy(
    vocabulary.flatMap((words) => [...words]),
    (word) => word,
  );
  const usualness = vocabulary.map(
    (words) => sum([...words].map((word) => (uses.get(word)?.length ?? 1) - 1)) / (words.size || 1) / said.size,
  );
  const place = ({ rank, text, message }: Passage): number => {
    if (rank === RANK.rule || rank === RANK.ruleInPaste) return text.length;
    return (
      (text.length + 60) * (1 + 10 * (usualness[message] ?? 0)) * Math.min(1, (said.size - message) / RECENT_MESSAGES)
    );
  };
  const order = (a: Passage, b: Passage): number => a.rank - b.rank || place(a) - place(b) || b.message - a.message;
  const ranked = messages
    .flatMap(({ passages }) => passages)
    .filter(({ rank }) => rank < RANK.paste)
    .sort(order);
  const costOf = ({ text }: Passage): number => text.length + 2 * text.split("\n").length + 6;
  const reserved = Math.min(most / 3, sum(ranked.filter(({ rank }) => rank === RANK.firstOrLatest).map(costOf)));
  const limits = [most - reserved, most, (usual + most) / 2, (2 * usual + most) / 3, usual, usual * 0.8, usual * 0.8];
  const started = new Set<number>();
  /** By text, the message that a passage was quoted from. Another message need not repeat it. */
  const quoted = new Map<string, number>();
  let used = 0;
  for (const passage of ranked) {
    const cost = costOf(passage);
    const label = started.has(passage.message) || messages[passage.message]?.passages.length === 1 ? 0 : 50;
    if (
      used + cost + label > (limits[passage.rank] ?? 0) ||
      (quoted.get(passage.text.trim()) ?? passage.message) !== passage.message
    )
      continue;
    quoted.set(passage.text.trim(), passage.message);
    used += cost + label;
    passage.kept = true;
    started.add(passage.message);
  }

  return messages.flatMap(({ id, passages }, index) => {
    if (!started.has(index)) return [];
    const pointer = id && passages.some(({ kept }) => !kept) ? `\n(shortened; whole in recall id ${id})` : "";
    return [`${quote(passages)}${pointer}\n`];
  });
}
