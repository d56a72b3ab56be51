import MiniSearch from "minisearch";
import { partsOf, resolved } from "../schema.ts";
import { gramsOf, pairsOf, stemsOf, weighQuery } from "./query.ts";
import { stemOf, wordsOf } from "./words.ts";

export interface Capability {
  kind: "tool" | "skill";
  name: string;
  description: string;
  /** A tool's JSON schema. */
  parameters?: unknown;
  /** Reads a skill's text. */
  body?(): string;
}

export interface Hit<T> {
  capability: T;
  score: number;
}

/** Characters past these are not read. */
const LIMITS = { query: 2000, description: 4000, body: 8000 };

/** `all` repeats the other word fields as one, so that a word is also weighed by its rarity across them. */
const BOOSTS = { all: 1.5, name: 1.2, description: 0.5, body: 0.6, parameters: 0.2, pairs: 0.5, grams: 0.25 };

/** Sentences that say what a capability is not for would attract exactly the wrong queries. */
const DISCLAIMER =
  /\b(?:(?:do not|don't|never) use|not for)\b[\s\S]*?(?:\.\s|$)|\bFor [^.]{1,200}, (?:see|use) [^.]*\./gi;

/** Parameter names, descriptions and allowed values. */
function schemaText(parameters: unknown): string {
  return [...partsOf(resolved(parameters))]
    .flatMap(([name, { description, enum: values }]) => [name, description, values].flat())
    .filter((part) => typeof part === "string")
    .join(" ");
}

function fieldsOf(capability: Capability): Record<keyof typeof BOOSTS, string> {
  const nameWords = wordsOf(capability.name);
  const words = [
    ...nameWords,
    ...wordsOf(capability.description.slice(0, LIMITS.description).replace(DISCLAIMER, " ")),
  ];
  const stems = words.map(stemOf);
  const name = stems.slice(0, nameWords.length).join(" ");
  const description = stems.slice(nameWords.length).join(" ");
  const body = stemsOf(capability.body?.().slice(0, LIMITS.body) ?? "").join(" ");
  const parameters = stemsOf(schemaText(capability.parameters).slice(0, LIMITS.description)).join(" ");
  const all = [name, name, description, parameters, body].join(" ");
  return { all, name, description, body, parameters, pairs: pairsOf(stems).join(" "), grams: gramsOf(words).join(" ") };
}

/** A word index that can be built a slice at a time. */
export class SearchIndex<T extends Capability> {
  readonly #capabilities: T[];
  readonly #index = new MiniSearch({
    fields: Object.keys(BOOSTS),
    tokenize: (text) => text.split(" ").filter(Boolean),
    processTerm: (term) => term,
    searchOptions: { boost: BOOSTS, bm25: { k: 1.2, b: 0.75, d: 0 } },
  });

  constructor(capabilities: T[]) {
    this.#capabilities = capabilities;
  }

  /** Works for about `ms`. True when the index is whole. */
  build(ms = Infinity): boolean {
    const end = performance.now() + ms;
    for (let id = this.#index.documentCount; id < this.#capabilities.length; id++) {
      if (performance.now() > end) return false;
      this.#index.add({ id, ...fieldsOf(this.#capabilities[id] as T) });
    }
    return true;
  }

  /** Every match, best first. A query that is exactly a name puts that first. */
  search(query: string): Hit<T>[] {
    this.build();
    const weights = weighQuery(query.slice(0, LIMITS.query));
    const hits = this.#index
      .search([...weights.keys()].join(" "), { boostTerm: (term) => weights.get(term) ?? 1 })
      // A stray gram or two is chance, not a match.
      .filter(({ queryTerms }) => queryTerms.length >= 3 || queryTerms.some((term) => !term.startsWith("#")))
      // The division undoes MiniSearch's bonus for the number of terms matched, which grams would inflate.
      .map(({ id, score, queryTerms }) => ({
        capability: this.#capabilities[id] as T,
        score: score / queryTerms.length,
      }))
      .sort((a, b) => b.score - a.score);
    const named = this.#capabilities.filter(({ name }) => name.toLowerCase() === query.trim().toLowerCase());
    const top = 2 * (hits[0]?.score ?? 1);
    return [
      ...named.map((capability) => ({ capability, score: top })),
      ...hits.filter((hit) => !named.includes(hit.capability)),
    ];
  }
}
