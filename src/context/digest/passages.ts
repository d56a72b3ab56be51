import { stemOf, wordsOf } from "../../catalog/search/words.ts";
import { sum } from "../messages.ts";

/** Telling what the user typed from what they pasted, and ranking it when there is too much to keep. */

/** A message up to this long is taken as typed. A longer one may hold a paste, and is weighed a line at a time. */
const TYPED_CHARS = 3000;
/** A message up to this long is kept or left as one. */
const PASSAGE_CHARS = 700;
/** Code or a table between typed lines counts as typed up to this length. */
const SNIPPET_CHARS = 500;
/** More prose than twice this is a pasted document, and what was typed is at its ends. */
const EDGE_CHARS = 2500;
/** Lines that differ only in their numbers come from a program, when there are more than this many. */
const MOST_ALIKE = 6;
/** The newest messages stay without a gap, in this share of the room. */
const RECENT_SHARE = 0.35;

/** Words that often mark a standing rule, and a change to one. They only raise a rank, and less the more they are used. */
const RULE = new RegExp(
  [
    String.raw`(?<![\p{L}])(?:never|always|must|don['’]?t|do not|should ?n['’o]+t|only|avoid|unless|rules?|remember|important|make sure|forbidden|prefer`,
    "nunca|siempre|sempre|jam[aá]is?|jamás|toujours|interdit|não|mai|älä|aina|nie|niemals|immer|nicht|nooit|altijd|aldrig|alltid|nigdy|zawsze|asla",
    String.raw`никогда|всегда|нельзя|ніколи|завжди|ποτέ|πάντα|أبدا|دائما|कभी|हमेशा)(?![\p{L}])`,
    "不要|不得|不能|禁止|必须|必須|务必|永远|始终|ないで|必ず|絶対|常に|절대|항상|반드시|금지|지 ?마|ห้าม|ต้อง",
  ].join("|"),
  "iu",
);
const CHANGE =
  /(?<!\p{L})(?:now|instead|no longer|any ?more|after all|from here on|going forward|forget|ignore|scratch|actually|switch\w*|moved?|changed?|may|allowed|fine|okay|lifted|ahora|maintenant|désormais|jetzt|теперь)(?!\p{L})|现在|改成|改为|可以|今後|これから|이제|대신/iu;

/** Starts with a word, as a sentence or a list item does, and is mostly words. Logs and code are not. */
function isProse(text: string): boolean {
  const tokens = text
    .replace(/^\s*(?:[-*•#]+|\d{1,2}[.)]) /, "")
    .replace(/`[^`]*`/g, "code")
    .trim()
    .split(/\s+/);
  const words = tokens.map(
    (token) => /^[("'*¿¡]*[\p{L}\p{M}][\p{L}\p{M}\p{P}]*$/u.test(token) && !/[_{}[\]]/.test(token),
  );
  return !/^\s{2}\s*[^-*•\d\s]/.test(text) && words[0] === true && words.filter(Boolean).length >= tokens.length * 0.5;
}

const shapeOf = (text: string): string => text.trim().replace(/\d+/g, "0");

export interface Passage {
  text: string;
  isTyped: boolean;
}

/** Lines, and the sentences of a long line. Joined again they give the text back exactly. */
export function passagesOf(text: string): Passage[] {
  if (text.length <= PASSAGE_CHARS) return [{ text, isTyped: true }];
  const parts = text
    .split(/(?<=\n)(?!\n)/)
    .flatMap((line) => (line.length > PASSAGE_CHARS ? line.split(/(?<=[.!?] |[。！？])/) : line))
    .flatMap((part) => (part.length > PASSAGE_CHARS ? (part.match(/[\s\S]{1,300}/gu) ?? []) : part));
  if (text.length <= TYPED_CHARS) return parts.map((part) => ({ text: part, isTyped: true }));

  const alike = Map.groupBy(new Set(parts), shapeOf);
  const seen = new Set<string>();
  const passages = parts.map((part, at) => {
    const isRare = (alike.get(shapeOf(part))?.length ?? 0) <= MOST_ALIKE && !seen.has(part);
    seen.add(part);
    return { text: part, isTyped: isRare && (at === 0 || at === parts.length - 1 || isProse(part)) };
  });
  const prose = passages.filter(({ isTyped }) => isTyped);
  const proseChars = sum(prose.map((passage) => passage.text.length));
  let offset = 0;
  for (const passage of prose) {
    passage.isTyped = offset < EDGE_CHARS || offset > proseChars - EDGE_CHARS || RULE.test(passage.text);
    offset += passage.text.length;
  }
  let run: Passage[] = [];
  for (const passage of [...passages, undefined]) {
    if (passage && !passage.isTyped) run.push(passage);
    else {
      if (sum(run.map((part) => part.text.length)) <= SNIPPET_CHARS) for (const part of run) part.isTyped = true;
      run = [];
    }
  }
  return passages;
}

/**
 * Which of `texts`, oldest first, to keep in `room`. The newest stay; older ones by how unusual their words are, since
 * routine requests repeat theirs and a rule does not. A passage stays only together with every later one that may
 * have changed it, so a rule cannot outlive its lifting.
 */
export function choosePassages(texts: string[], costs: number[], room: number): Set<number> {
  if (sum(costs) <= room) return new Set(texts.keys());
  const stems = texts.map((text) => [
    ...new Set(
      wordsOf(text)
        .filter((word) => !/^\d+$/.test(word))
        .map(stemOf),
    ),
  ]);
  const holders = new Map<string, number[]>();
  for (const [at, some] of stems.entries())
    for (const stem of some) holders.get(stem)?.push(at) ?? holders.set(stem, [at]);
  const novelty = stems.map(
    (some) => sum(some.map((stem) => 1 / (holders.get(stem)?.length ?? 1))) / (some.length + 1),
  );
  const cueWeights = (cue: RegExp): number[] => {
    const found = texts.map((text) => cue.exec(text)?.[0].toLowerCase());
    const uses = Map.groupBy(found, (word) => word);
    return found.map((word) => (word ? Math.min(1, 4 / (uses.get(word)?.length ?? 1)) : 0));
  };
  const rules = cueWeights(RULE);
  const changes = cueWeights(CHANGE);
  const score = (at: number): number =>
    ((novelty[at] as number) * (1 + Math.max(rules[at] as number, 1.5 * (changes[at] as number))) +
      (at === 0 ? 1 : 0)) /
    Math.sqrt(20 + (costs[at] as number));
  const mayChange = (at: number): number[] =>
    (stems[at] ?? []).flatMap((stem) => {
      const all = holders.get(stem) ?? [];
      return all.filter(
        (other) =>
          other > at && (all.length <= 3 || ((changes[other] as number) > 0 && (novelty[other] as number) > 0.1)),
      );
    });

  const kept = new Set<number>();
  let used = 0;
  const keep = (at: number, most: number): boolean => {
    const needed = new Set([at]);
    let cost = 0;
    for (const next of needed) {
      if (kept.has(next)) continue;
      cost += costs[next] as number;
      if (used + cost > most) return false;
      for (const later of mayChange(next)) needed.add(later);
    }
    for (const next of needed) kept.add(next);
    used += cost;
    return true;
  };
  for (let at = texts.length - 1; at >= 0 && keep(at, room * RECENT_SHARE); ) at--;
  const scores = texts.map((_, at) => score(at));
  for (const at of [...texts.keys()].sort((a, b) => (scores[b] as number) - (scores[a] as number) || b - a))
    keep(at, room);
  return kept;
}
