import { namesCalledBy, namesIn } from "../context/digest/names.ts";
import { blocksOf, callsOf, fullTextOf, isShareable, proseOf } from "../context/messages.ts";
import type { Reply } from "../simulator/engine.ts";
import { render } from "../simulator/render.ts";
import { countByLength } from "../simulator/tokens.ts";
import type { Recorded } from "./recording.ts";

/** One recorded reply, with what led to it. */
export interface Turn {
  /** What the user, or an extension, said first. */
  prompt?: string;
  /** Who sent the prompt into the middle of a run, which went on. Otherwise a prompt starts a run. */
  steeredBy?: "user" | "extension" | undefined;
  /** The seconds that the user took before the prompt. */
  pause: number;
  reply: Reply;
  /** By call id. */
  results: Record<string, { text: string; isError: boolean }>;
  /** How long the reply's tools ran. */
  toolSeconds: number;
  /** The prompt and the tool results that this turn is the first to read. */
  newTokens: number;
  /** The names that its calls took from earlier in the session. */
  facts: string[];
}

const FILLER_PROMPT = "Go on.";

function newTokensOf(previous: Turn | undefined, prompt: string | undefined): number {
  const results = Object.values(previous?.results ?? {}).map(({ text }) => ({ role: "tool", content: text }));
  const messages = [...results, ...(prompt ? [{ role: "user", content: prompt }] : [])];
  return countByLength(render({ model: "", messages, reasoning_effort: "medium" }).text);
}

/** A reply with neither text nor calls is no turn, but it does show that the user stopped the run. */
export function scriptOf(recording: Recorded[]): Turn[] {
  const turns: Turn[] = [];
  const known = new Set<string>();
  let callIds = new Map<string | undefined, string>();
  let said: { text: string; isUser: boolean }[] = [];
  let wasStopped = false;
  let repliedAt = Number.NaN;
  let idleSince = Number.NaN;
  let pause = 0;

  for (const { message, at } of recording.filter((entry) => isShareable(entry.message))) {
    const previous = turns.at(-1);
    const text = proseOf(message);
    const calls = callsOf(message);
    if (message.role === "toolResult") {
      const id = callIds.get(message.toolCallId);
      if (id && previous) {
        previous.results[id] = { text, isError: message.isError ?? false };
        previous.toolSeconds = Math.max(0, (at - repliedAt) / 1000 || 0);
      }
    } else if (message.role !== "assistant") {
      if (text.trim()) said.push({ text, isUser: message.role === "user" });
      if (message.role === "user") pause = (at - idleSince) / 1000 || 0;
    } else if (!text.trim() && calls.length === 0) wasStopped = true;
    else {
      const isMidRun = Boolean(previous?.reply.calls?.length);
      // pi knows an invoked skill by the start of the message. A leading slash would run as a command.
      const parts = said
        .map((part) => part.text)
        .sort((a, b) => Number(b.startsWith("<skill ")) - Number(a.startsWith("<skill ")));
      const prompt = parts.join("\n\n").replace(/^\//, " /") || (isMidRun ? undefined : FILLER_PROMPT);
      const sender = said.some(({ isUser }) => isUser) ? "user" : "extension";
      const ids = calls.map((_, index) => `call_${turns.length}_${index}`);
      callIds = new Map(calls.map(({ id }, index) => [id, ids[index] as string]));
      turns.push({
        ...(prompt && { prompt, steeredBy: isMidRun && !wasStopped ? sender : undefined }),
        pause: Math.max(0, pause),
        reply: {
          thinking: blocksOf(message)
            .flatMap((block) => block.thinking ?? [])
            .join("\n"),
          text,
          calls: calls.map(({ name = "", arguments: args = {} }, index) => ({ id: ids[index] as string, name, args })),
        },
        results: Object.fromEntries(ids.map((id) => [id, { text: "The call was cancelled.", isError: true }])),
        toolSeconds: 0,
        newTokens: newTokensOf(previous, prompt),
        facts: [...namesCalledBy(message)].filter((name) => known.has(name)),
      });
      said = [];
      pause = 0;
      repliedAt = at;
      wasStopped = /^(aborted|error)$/.test(message.stopReason ?? "");
    }
    if (message.role === "assistant" || message.role === "toolResult") idleSince = at;
    for (const name of namesIn(fullTextOf(message), namesCalledBy(message)))
      known.add(name).add(name.split("/").at(-1) as string);
  }
  return turns;
}
