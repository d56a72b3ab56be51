import { type Item, proseOf, sum } from "./messages.ts";

/** A message up to this long is taken as typed. A longer one may hold a paste, and is weighed a line at a time. */
const TYPED_CHARS = 700;
/** How far into a long message, from either end, typed text usually reaches. */
const EDGE_CHARS = 400;
const LONGEST_PASSAGE = 700;
const LATEST_MESSAGES = 3;

/** Words that mark a standing rule. They only raise a passage's rank: short and prose-like ones rank high in any language. */
const RULE = new RegExp(
  [
    String.raw`(?<![\p{L}])(?:never|always|must|don['’]?t|do not|should ?n['’o]+t|no more|only|avoid|unless|without|rules?|remember|important|from now on|make sure|forbidden|prefer`,
    "nunca|siempre|sempre|jam[aá]is?|jamás|toujours|interdit|ne \\S+ pas|règle|regla|regra|regola|não|prohibido|mai|vietato",
    "nie|niemals|immer|nicht|keine?|regel|nooit|altijd|niet|aldrig|alltid|nigdy|zawsze|nikdy|vždy|asla|her zaman|sakın|jangan|selalu|không|luôn|đừng",
    String.raw`никогда|всегда|нельзя|не|правило|ніколи|завжди|ποτέ|πάντα|لا|دائما|أبدا|هرگز|אל|תמיד|कभी|हमेशा|मत)(?![\p{L}])`,
    "不要|不得|不能|不准|禁止|必须|必須|务必|永远|始终|一律|规则|ないで|ないこと|必ず|絶対|常に|ルール|절대|항상|반드시|금지|규칙|지 ?마|말고|말 것|ห้าม|ต้อง",
  ].join("|"),
  "iu",
);

/** Lower is kept first. */
const RANK = { rule: 0, firstOrLatest: 1, ruleInPaste: 2, typed: 3, proseAtEdge: 4, edge: 5, prose: 6, paste: 7 };

interface Passage {
  text: string;
  message: number;
  rank: number;
  kept?: boolean;
}

/** Mostly letters and spaces, where logs and code are full of digits and signs. */
function isProse(text: string): boolean {
  return text.length > 12 && text.replace(/[\p{L}\p{M} ,.'’、。，]+/gu, "").length < text.length * 0.12;
}

/** Lines, and the sentences of a long line. Joined again they give the text back exactly. */
function split(text: string): string[] {
  return text
    .split(/(?<=\n)(?!\n)/)
    .flatMap((line) => (line.length > LONGEST_PASSAGE ? line.split(/(?<=[.!?] |[。！？])/) : line))
    .flatMap((part) => (part.length > LONGEST_PASSAGE ? (part.match(/[\s\S]{1,300}/gu) ?? []) : part));
}

function passagesOf(text: string, message: number, isFirstOrLatest: boolean): Passage[] {
  if (text.length <= TYPED_CHARS) {
    return [{ text, message, rank: RULE.test(text) ? RANK.rule : isFirstOrLatest ? RANK.firstOrLatest : RANK.typed }];
  }
  const parts = split(text);
  const shapes = parts.map((part) => part.replace(/\d+/g, "0"));
  const repeats = Map.groupBy(shapes, (shape) => shape);
  const proseShare = parts.filter(isProse).length / parts.length;
  let offset = 0;
  return parts.map((part, index): Passage => {
    const atEdge = offset < EDGE_CHARS || offset + part.length > text.length - EDGE_CHARS;
    const inOpening = offset < 4 * EDGE_CHARS;
    offset += part.length;
    const isUnique = repeats.get(shapes[index] ?? "")?.length === 1;
    const prose = isUnique && isProse(part);
    const isRule = isUnique && RULE.test(part);
    const isOuter = index === 0 || index === parts.length - 1;
    const applies: [boolean, number][] = [
      [isRule && (isOuter || (atEdge && prose)), RANK.rule],
      [isFirstOrLatest && (isOuter || (prose && (atEdge || inOpening))), RANK.firstOrLatest],
      [isRule && (prose || atEdge), RANK.ruleInPaste],
      // A sentence among lines of logs or code was most likely typed.
      [prose && (isOuter || proseShare < 0.1), RANK.typed],
      [isRule || isOuter || (prose && atEdge), RANK.proseAtEdge],
      [atEdge && isUnique, RANK.edge],
      [prose, RANK.prose],
    ];
    return { text: part, message, rank: applies.find(([holds]) => holds)?.[1] ?? RANK.paste };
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
  for (const item of items)
    if (item.message.role === "user" && !said.has(typedText(item))) said.set(typedText(item), item);
  said.delete("");
  const messages = [...said].map(([text, { id }], index) => ({
    id,
    passages: passagesOf(text, index, index === 0 || index >= said.size - LATEST_MESSAGES),
  }));

  // Of rules the shortest go first, which keeps the most. Of everything else, the newest.
  const order = (a: Passage, b: Passage): number =>
    a.rank - b.rank ||
    (a.rank === RANK.rule || a.rank === RANK.ruleInPaste ? a.text.length - b.text.length : b.message - a.message);
  const ranked = messages
    .flatMap(({ passages }) => passages)
    .filter(({ rank }) => rank < RANK.paste)
    .sort(order);
  const costOf = ({ text }: Passage): number => text.length + 2 * text.split("\n").length + 6;
  const reserved = Math.min(most / 3, sum(ranked.filter(({ rank }) => rank === RANK.firstOrLatest).map(costOf)));
  const limits = [most - reserved, most, (usual + most) / 2, usual, usual, usual * 0.8, usual * 0.8];
  const started = new Set<number>();
  let used = 0;
  for (const passage of ranked) {
    const cost = costOf(passage);
    const label = started.has(passage.message) || messages[passage.message]?.passages.length === 1 ? 0 : 50;
    if (used + cost + label > (limits[passage.rank] ?? 0)) continue;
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
