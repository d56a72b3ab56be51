import { createHash } from "node:crypto";
import { isDeepStrictEqual as same } from "node:util";
import { type ChatMessage, type ChatRequest, textOf } from "../server/wire.ts";
import { type Head, standingNote, updateNote } from "./update-note.ts";

/**
 * Keeps the prompt as the server has it when another extension changes the system text, the tools or a message of its
 * own. The change is told at the prompt's end, where it costs only its own tokens.
 */

/** One message as it was last sent. */
interface Sent {
  /** Of a message that the host still sends. */
  hash?: string;
  /** A message that only we send, or one that an extension added and may take back. */
  message?: ChatMessage;
  /** The host has only moved it, and the model has it in its first place. */
  isRepeat?: boolean;
  /** For a note: the head as the model knows it from here on. */
  told?: Head;
}

export interface Steady {
  /** As the server has it. */
  head: Head;
  sent: Sent[];
  /** From an earlier run of the host. Until its first turn, other extensions may not have added their part yet. */
  isRestored?: boolean;
}

export interface Terms {
  /** Whether reading the whole prompt again costs so little that a note is not worth it. */
  isCheap(): boolean;
  /** Whether an extension added this user message, and not the user. */
  isAdded(text: string): boolean;
  /** All notes together may take this much. */
  mostNoteChars: number;
  /** A request that only reads ahead foresees the head, and may be wrong about it. */
  tells: boolean;
}

/** A longer message that goes was probably taken out to make room. */
const LONGEST_KEPT_CHARS = 6000;

const hashOf = (message: ChatMessage): string => createHash("sha1").update(JSON.stringify(message)).digest("base64");
const noteOf = (content: string): ChatMessage => ({ role: "user", content });

/** What still stands of the last request, how many of the host's messages that covers, and what was taken back. */
function align(
  sent: Sent[],
  real: ChatMessage[],
  hashes: string[],
): { kept: Sent[]; used: number; gone: ChatMessage[]; back: ChatMessage[] } {
  const kept: Sent[] = [];
  const gone: ChatMessage[] = [];
  const back: ChatMessage[] = [];
  let used = 0;
  for (const [at, entry] of sent.entries()) {
    if (!entry.hash && !entry.told && same(entry.message, real[used])) {
      back.push(real[used] as ChatMessage);
      kept.push({ ...entry, hash: hashes[used++] as string });
    } else if (!entry.hash) kept.push(entry);
    else if (entry.hash === hashes[used]) {
      kept.push(entry);
      used++;
    } else {
      const next = sent.slice(at + 1, at + 9).find(({ hash, message }) => hash && (!message || hash === hashes[used]));
      const goesOn = next ? next.hash === hashes[used] : (real[used]?.role ?? "assistant") === "assistant";
      if (!entry.message || !goesOn) break;
      if (!entry.isRepeat) kept.push({ message: entry.message });
      // A hint that was added to one request has not been taken back by being left out of the same run's next.
      const wasForOneRequest = !next && !entry.isRepeat && real.at(-1)?.role === "tool";
      if (!wasForOneRequest) gone.push(entry.message);
    }
  }
  return { kept, used, gone, back };
}

/** After a move in the session's tree, what is missing has not been taken back: it is on another branch. */
export function afterMove({ head, sent }: Steady): Steady {
  return { head, sent: sent.map((entry) => (entry.hash && !entry.isRepeat ? { hash: entry.hash } : entry)) };
}

/** The request to send in place of `request`, and what the server holds afterwards. */
export function holdSteady(
  request: ChatRequest,
  last: Steady | undefined,
  terms: Terms,
): { request: ChatRequest; steady: Steady | undefined } {
  const [system, ...real] = request.messages;
  if (system?.role !== "system") return { request, steady: undefined };
  const head: Head = { system: textOf(system.content), tools: request.tools ?? [] };
  const hashes = real.map(hashOf);
  const entriesFrom = (from: number): Sent[] =>
    real.slice(from).map((message, at) => {
      const text = message.role === "user" ? textOf(message.content) : "";
      const isPlain = typeof message.content === "string" || message.content?.every(({ type }) => type === "text");
      const mayGo = text && isPlain && text.length <= LONGEST_KEPT_CHARS && terms.isAdded(text);
      return { hash: hashes[from + at] as string, ...(mayGo && { message }) };
    });
  const afresh = (): ReturnType<typeof holdSteady> => ({ request, steady: { head, sent: entriesFrom(0) } });
  if (!last || !real.some(({ role }) => role === "assistant")) return afresh();

  const { kept, used, gone, back } = align(last.sent, real, hashes);
  const told = kept.findLast((entry) => entry.told)?.told ?? last.head;
  // An extension that repeats its message at the end of every request has only moved it.
  const isMoved = (message: ChatMessage | undefined, among: ChatMessage[]): boolean =>
    among.some((other) => same(other, message));
  const tell = (messages: ChatMessage[], holds: boolean): string[] =>
    messages
      .filter((message) => !isMoved(message, real.slice(used)))
      .map(({ content }) => standingNote(textOf(content), holds));
  const hasChanged = (terms.tells || !last.isRestored) && !same(head, told);
  const update = hasChanged ? updateNote(last.head, told, head) : "";
  const text = [update, ...tell(gone, false), ...tell(back, true)].filter(Boolean).join("\n");
  const ours = kept.reduce((chars, { hash, message }) => chars + (hash ? 0 : textOf(message?.content).length), 0);
  const isCostly = ours + text.length > terms.mostNoteChars;
  if (update === undefined || isCostly || ((hasChanged || gone.length + back.length > 0) && terms.isCheap()))
    return afresh();

  const added = entriesFrom(used).map(
    (entry): Sent => (isMoved(entry.message, gone) ? { ...entry, isRepeat: true } : entry),
  );
  const note: Sent[] = text && terms.tells ? [{ message: noteOf(text), told: head }] : [];
  // In front of the user's new message, and never between a call and its result.
  added.splice(real.slice(used).findLastIndex(({ role }) => role !== "user") + 1, 0, ...note);
  const sent = [...kept, ...added];
  let next = 0;
  const messages = sent.flatMap(({ hash, message, isRepeat }) => {
    const shown = (hash ? real[next++] : message) as ChatMessage;
    return isRepeat ? [] : shown;
  });
  const { tools: _, ...rest } = request;
  const { system: content, tools } = last.head;
  return {
    request: { ...rest, messages: [{ ...system, content }, ...messages], ...(tools.length > 0 && { tools }) },
    steady: terms.tells ? { head: last.head, sent } : last,
  };
}
