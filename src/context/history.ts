import type { ChatMessage } from "../server/wire.ts";
import type { Item, Message } from "./messages.ts";
import type { Pin } from "./pins.ts";

/** The fields of pi's and OMP's session entries that we read. */
export interface Entry {
  type: string;
  id: string;
  timestamp: string;
  message?: Message;
  content?: Message["content"];
  summary?: string;
  firstKeptEntryId?: string;
  details?: unknown;
  customType?: string;
  data?: unknown;
  targetId?: string;
  replacement?: { content: Message["content"] } | null;
}

/** The characters that each over-long message is shown in, by entry id. */
export type Cuts = Record<string, number>;

/** What we store in a compaction entry's `details`. This is a released format: see docs/architecture.md. */
export interface Stored {
  strataPi: 1;
  route: string;
  /** Of the summary. */
  charsPerToken: number;
  shortened: Cuts;
  /** Relace's messages, shown after `preface` in place of the summary's text. */
  relace?: { preface: string; history: ChatMessage[] };
  /** pi's own summaries carry these lists forward. */
  readFiles: string[];
  modifiedFiles: string[];
}

/** Our own entries. These, too, are released formats. */
export const RESET_ENTRY = "strata-pi.reset";
export const CUT_ENTRY = "strata-pi.cut";
export const PIN_ENTRY = "strata-pi.pins";

export function messageIn(entry: Entry): Message | undefined {
  if (entry.type === "custom_message")
    return { role: "custom", content: entry.content ?? [], timestamp: Date.parse(entry.timestamp) };
  if (entry.type === "branch_summary")
    return { role: "branchSummary", summary: entry.summary ?? "", timestamp: Date.parse(entry.timestamp) };
  const { message } = entry;
  // A host sends the model neither failed replies nor `!!` commands.
  const isUnsent =
    message?.role === "system" || message?.excludeFromContext || /^(error|aborted)$/.test(message?.stopReason ?? "");
  return entry.type === "message" && !isUnsent ? message : undefined;
}

/** One branch of a session, as far as it has been read. */
export class History {
  /** Every message on the branch, compacted or not. */
  readonly items: Item[] = [];
  /** The index of the first item that is still in the context. */
  liveFrom = 0;
  /** Replies before this index counted a prompt that has since been rewritten. */
  countsFrom = 0;
  /** The number of items at the last reply that the user stopped. */
  stoppedAt = 0;
  /** The newest compaction; only that one counts. */
  compactionId: string | undefined;
  /** The number of items when it was made. */
  itemsAtCompaction = 0;
  summary = "";
  stored: Stored | undefined;
  /** Cuts made between compactions. */
  readonly cuts: Cuts = {};
  /** The sizes that long output was given as it arrived. */
  readonly limits: Cuts = {};
  pins: Pin[] = [];
  /** Since the last `/compaction reset`. */
  compactions = 0;
  #entriesRead = 0;
  #lastEntryId: string | undefined;
  /** Another extension may have edited or withdrawn a message, to redact it for one. Those edits hold here too. */
  readonly #edits: Map<string | undefined, Entry["replacement"]>;

  constructor(branch: Entry[]) {
    const edits = branch.filter(({ type }) => type === "context_edit");
    this.#edits = new Map(edits.map((edit) => [edit.targetId, edit.replacement]));
    this.#read(branch);
  }

  /** This history if the branch has only grown, at the cost of the new entries alone. Otherwise a new one. */
  following(branch: Entry[]): History {
    const hasGrown = branch[this.#entriesRead - 1]?.id === this.#lastEntryId;
    if (!hasGrown || branch.slice(this.#entriesRead).some(({ type }) => type === "context_edit"))
      return new History(branch);
    this.#read(branch);
    return this;
  }

  get live(): Item[] {
    return this.items.slice(this.liveFrom);
  }

  /** The index of the first item that the model has not answered. */
  get unreadFrom(): number {
    return Math.max(this.liveFrom, this.items.findLastIndex(({ message }) => message.role === "assistant") + 1);
  }

  #read(branch: Entry[]): void {
    let newest: Entry | undefined;
    for (const entry of branch.slice(this.#entriesRead)) {
      this.#add(entry);
      if (entry.type === "compaction") newest = entry;
    }
    this.#entriesRead = branch.length;
    this.#lastEntryId = branch.at(-1)?.id;
    if (!newest) return;
    const end = branch.lastIndexOf(newest);
    const start = branch.findLastIndex(({ id }, at) => at < end && id === newest.firstKeptEntryId);
    const kept = start < 0 ? [] : branch.slice(start, end).filter((entry) => this.#messageOf(entry));
    this.liveFrom = this.itemsAtCompaction - kept.length;
  }

  #messageOf(entry: Entry): Message | undefined {
    const message = messageIn(entry);
    const edit = this.#edits.get(entry.id);
    return message && edit !== null ? (edit ? { ...message, content: edit.content ?? [] } : message) : undefined;
  }

  #add(entry: Entry): void {
    const message = this.#messageOf(entry);
    if (message) this.items.push({ id: entry.id, message });
    if (entry.message?.stopReason === "aborted") this.stoppedAt = this.items.length;
    if (entry.type === "compaction") {
      const stored = entry.details as Stored | undefined;
      this.compactionId = entry.id;
      this.itemsAtCompaction = this.items.length;
      this.summary = entry.summary ?? "";
      this.stored = stored?.strataPi === 1 ? stored : undefined;
      this.compactions++;
    }
    if (entry.customType === RESET_ENTRY) {
      const { relace: _, ...rest } = this.stored ?? {};
      this.stored &&= rest as Stored;
      this.compactions = 0;
    }
    if (entry.customType === PIN_ENTRY) this.pins = (entry.data as { pins: Pin[] }).pins;
    const { cuts, limits } = (entry.customType === CUT_ENTRY ? entry.data : {}) as { cuts?: Cuts; limits?: Cuts };
    Object.assign(this.cuts, cuts);
    Object.assign(this.limits, limits);
    if (/^(compaction|context_edit)$/.test(entry.type) || cuts) this.countsFrom = this.items.length;
  }
}
