/** The product's digest, as a plugin for a retention scorer that counts four characters to a token. */
import { digest } from "../src/digest/digest.ts";
import type { Item, Message } from "../src/digest/messages.ts";

interface Compactor {
  name: string;
  compact(dropped: Message[], budgetTokens: number, tail: Message[]): string;
}

/** Ids as long as pi's, so that pointers to `recall` take their real share of the budget. */
const withIds = (messages: Message[]): Item[] =>
  messages.map((message, index) => ({ id: index.toString(16).padStart(8, "0"), message }));

const compactors: Compactor[] = [
  {
    name: "strata-pi",
    compact: (dropped, budgetTokens, tail) =>
      digest({ dropped: withIds(dropped), kept: withIds(tail), maxChars: budgetTokens * 4 }),
  },
];

export default compactors;
