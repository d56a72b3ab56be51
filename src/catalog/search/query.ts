import { stemOf, wordsOf } from "./words.ts";

export const stemsOf = (text: string): string[] => wordsOf(text).map(stemOf);

/** The marks keep pairs and grams from matching plain words. */
export const pairsOf = (stems: string[]): string[] => stems.slice(1).map((stem, index) => `+${stems[index]}+${stem}`);

/** Character 4-grams match compounds, typos and the endings of languages that have no stemmer here. */
export function gramsOf(words: string[]): string[] {
  return words.flatMap((word) => {
    const padded = `_${word.slice(0, 40)}_`;
    return Array.from({ length: Math.max(0, padded.length - 3) }, (_, at) => `#${padded.slice(at, at + 4)}`);
  });
}

const SYNONYMS = `find search look lookup locate query | get fetch retrieve show display view read obtain
  | create add make new generate build write open | delete remove erase drop clear | update edit modify change set
  | run execute start launch | stop kill cancel end | image picture photo screenshot | chart graph plot diagram
  | folder directory | buy purchase order shop | movie film | song music track | price cost | error bug failure exception
  | summary summarize overview | web internet online website site | email mail | book reserve reservation
  | calculate compute math | convert transform | latest recent current | recommend suggest | job career
  | travel trip vacation | check verify validate | document documentation docs | repository repo | database db sql
  | save store write | weather forecast temperature`;

/** Common in requests and rare in descriptions, so the index would take them for telling words. */
const CHATTER = `help use get make give provide tell know look try think way good best new able possible specific information
  thing something anything hey hi hello thank sure really well much many see go currently right now one`;

/** Paths, addresses and code are usually a call's arguments, not a description of the tool. */
const isLiteral = (word: string): boolean => /[/\\@]/.test(word);

let lexicon: { synonyms: string[][]; chatter: Set<string> } | undefined;

function termsOf(text: string): string[] {
  const words = wordsOf(text);
  const stems = words.map(stemOf);
  return [...stems, ...pairsOf(stems), ...gramsOf(words)];
}

/** The terms to look up, each once, with their weights. */
export function weighQuery(query: string): Map<string, number> {
  lexicon ??= { synonyms: SYNONYMS.split("|").map(stemsOf), chatter: new Set(stemsOf(CHATTER)) };
  const { synonyms, chatter } = lexicon;
  const prose = query.replace(/```[\s\S]*?```/g, " ").replace(/\S+/g, (word) => (isLiteral(word) ? "" : word));
  const inProse = new Set(termsOf(prose));
  const weights = new Map(termsOf(query).map((term) => [term, inProse.has(term) ? 1 : 0.5]));
  for (const group of synonyms.filter((stems) => stems.some((stem) => weights.has(stem)))) {
    for (const stem of group) if (!weights.has(stem)) weights.set(stem, 0.25);
  }
  for (const [term, weight] of weights) if (chatter.has(term)) weights.set(term, weight * 0.4);
  return weights;
}
