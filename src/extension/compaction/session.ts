import type { Item, Message } from "../../digest/messages.ts";
import type { ChatMessage } from "../../server/wire.ts";

/** The fields of pi's and OMP's session entries that compaction reads. */
export interface Entry {
  type: string;
  id: string;
  timestamp: string;
  message?: Message & { stopReason?: string; errorMessage?: string; usage?: { totalTokens?: number } };
  content?: Message["content"];
  summary?: string;
  firstKeptEntryId?: string;
  details?: unknown;
  customType?: string;
  targetId?: string;
  replacement?: { content: Message["content"] } | null;
}

/** What we store in a compaction entry's `details`. This is a released format: see docs/architecture.md. */
export interface Stored {
  strataPi: 1;
  route: string;
  charsPerToken: number;
  /** The length that each over-long kept message is shown at, by entry id. */
  shortened: Record<string, number>;
  /** Relace's messages, shown after `preface` in place of the summary's text. */
  relace?: { preface: string; history: ChatMessage[] };
  /** pi's own summaries carry these lists forward. */
  readFiles: string[];
  modifiedFiles: string[];
}

export const RESET = "strata-pi.reset";

export interface Session {
  /** Every message on the branch, compacted or not. */
  items: Item[];
  /** The index of the first item that is still in the context. */
  liveFrom: number;
  /** The index of the first item written after the latest compaction. */
  newFrom: number;
  summary: string;
  stored?: Stored | undefined;
  /** Since the last `/compaction reset`. */
  compactions: number;
}

/** Only the newest compaction on the branch counts, and a later reset takes its Relace history away. */
export function storedOn(branch: Entry[]): Stored | undefined {
  const at = branch.findLastIndex(({ type }) => type === "compaction");
  const stored = branch[at]?.details as Stored | undefined;
  if (stored?.strataPi !== 1) return undefined;
  const { relace: _, ...rest } = stored;
  return branch.slice(at).some(({ customType }) => customType === RESET) ? rest : stored;
}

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

/** Another extension may have edited or withdrawn a message, to redact it for one. Those edits hold here too. */
export function readSession(branch: Entry[]): Session {
  const edits = new Map(
    branch.filter(({ type }) => type === "context_edit").map((edit) => [edit.targetId, edit.replacement]),
  );
  const latest = branch.findLast(({ type }) => type === "compaction");
  const session: Session = {
    items: [],
    liveFrom: latest ? -1 : 0,
    newFrom: 0,
    summary: latest?.summary ?? "",
    stored: storedOn(branch),
    compactions: 0,
  };
  for (const entry of branch) {
    if (entry === latest) session.newFrom = session.items.length;
    if (session.liveFrom < 0 && (entry === latest || entry.id === latest?.firstKeptEntryId))
      session.liveFrom = session.items.length;
    if (entry.type === "compaction") session.compactions++;
    if (entry.customType === RESET) session.compactions = 0;
    const [message, edit] = [messageIn(entry), edits.get(entry.id)];
    if (message && edit !== null)
      session.items.push({ id: entry.id, message: edit ? { ...message, content: edit.content ?? [] } : message });
  }
  return session;
}
