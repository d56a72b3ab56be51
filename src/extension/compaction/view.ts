import type { Message } from "../../digest/messages.ts";
import { fromChat } from "./relace-format.ts";
import { type Entry, messageIn, storedOn } from "./session.ts";
import { keyOf, shorten } from "./shorten.ts";

/** A request's messages as the latest compaction left them. The session itself keeps every message whole. */
export function applyStored<M extends Message>(messages: M[], branch: Entry[]): M[] {
  const stored = storedOn(branch);
  if (!stored) return messages;
  const cutEntries = branch.filter(({ id }) => stored.shortened[id]);
  const cuts = new Map(cutEntries.map((entry) => [keyOf(messageIn(entry) ?? { role: "" }), entry.id]));
  return messages.flatMap((message): M[] => {
    if (message.role === "compactionSummary" && stored.relace) {
      return [
        { ...message, summary: stored.relace.preface },
        ...(fromChat(stored.relace.history, message.timestamp ?? 0) as M[]),
      ];
    }
    const id = cuts.get(keyOf(message));
    return [id ? shorten(message, stored.shortened[id] ?? 0, id) : message];
  });
}
