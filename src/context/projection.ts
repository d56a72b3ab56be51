import type { Cuts, History, Stored } from "./history.ts";
import { asWritten } from "./invoked.ts";
import type { Item, Message } from "./messages.ts";
import { limitOutput } from "./output-limit.ts";
import { fromChat } from "./relace/format.ts";
import { shorten } from "./shorten.ts";

/** A compaction, made or only considered. */
export interface Compaction {
  summary: string;
  firstKeptEntryId: string;
  details: Stored;
  usage?: unknown;
}

/** Names a message in a request, where it has no entry id. */
function keyOf({ role, toolCallId, timestamp, content }: Message): string {
  const call = Array.isArray(content) ? content.find(({ type }) => type === "toolCall") : undefined;
  return `${role}:${timestamp}:${toolCallId ?? call?.id ?? ""}`;
}

const shortened = new WeakMap<Message, { key: string; message: Message }>();

function cutTo(
  { id, message }: Item,
  limit: number | undefined,
  chars: number,
  recallTool: string | undefined,
): Message {
  const key = `${limit} ${chars} ${recallTool}`;
  const known = shortened.get(message);
  if (known?.key === key) return known.message;
  const limited = limit && recallTool ? limitOutput(message, limit, id, recallTool) : message;
  const cut = chars === Infinity ? limited : shorten(limited, chars, id, recallTool);
  shortened.set(message, { key, message: cut });
  return cut;
}

/**
 * The conversation as the model sees it. The session keeps every message whole; all that differs in a request is decided
 * here. With `considered`, it is the conversation as it would be after that compaction.
 */
export class Projection {
  readonly items: Item[];
  readonly #summary: string;
  readonly #stored: Stored | undefined;
  readonly #cuts: Cuts;
  readonly #limits: Cuts;
  readonly #recallTool: string | undefined;

  constructor(history: History, recallTool: string | undefined, considered?: Compaction) {
    this.#recallTool = recallTool;
    const { live } = history;
    const start = considered ? live.findIndex(({ id }) => id === considered.firstKeptEntryId) : 0;
    this.items = start < 0 ? [] : live.slice(start);
    this.#summary = (considered ?? history).summary;
    this.#stored = considered ? considered.details : history.stored;
    this.#cuts = history.cuts;
    this.#limits = history.limits;
  }

  /** An item as requests show it. */
  show({ id, message }: Item): Message {
    const chars = Math.min(this.#cuts[id] ?? Infinity, this.#stored?.shortened[id] ?? Infinity);
    const limit = this.#limits[id];
    return chars === Infinity && !limit ? message : cutTo({ id, message }, limit, chars, this.#recallTool);
  }

  /** What stands for the compacted part. */
  lead(timestamp = 0): Message[] {
    const { preface, history = [] } = this.#stored?.relace ?? {};
    const summary = { role: "compactionSummary", summary: preface ?? this.#summary, timestamp };
    return this.#summary ? [summary, ...fromChat(history, timestamp)] : [];
  }

  messages(): Message[] {
    return [...this.lead(), ...this.items.map((item) => this.show(item))];
  }

  /** With each call as the model wrote it, which does not matter to the size. */
  asSent(): Message[] {
    return this.applyTo([
      { role: "compactionSummary", summary: this.#summary },
      ...this.items.map(({ message }) => message),
    ]);
  }

  /** The same for the host's own list of messages, in which other extensions may have had a hand. */
  applyTo<M extends Message>(messages: M[]): M[] {
    const changed = this.items.filter((item) => this.show(item) !== item.message);
    const byKey = new Map(changed.map((item) => [keyOf(item.message), item]));
    return asWritten(messages).flatMap((message): M[] => {
      if (message.role === "compactionSummary" && this.#stored?.relace) {
        const [summary, ...history] = this.lead(message.timestamp);
        return [{ ...message, ...summary }, ...(history as M[])];
      }
      const item = byKey.size > 0 ? byKey.get(keyOf(message)) : undefined;
      return [item ? (this.show({ id: item.id, message }) as M) : message];
    });
  }
}
