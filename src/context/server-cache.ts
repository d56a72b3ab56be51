import { isDeepStrictEqual as same } from "node:util";
import type { Abilities } from "../server/description.ts";
import { effortsShareCache } from "../server/dialect.ts";
import { type ChatMessage, type ChatRequest, textOf, type Usage } from "../server/wire.ts";
import { oneLine } from "../terminal/text.ts";
import type { Steady } from "./steady-prompt.ts";

/** What we have learned of the model's chat template. */
export interface Template {
  /** It refuses a prompt with no user message. */
  needsUser: boolean;
  /** It leaves earlier thinking out at each new user message, so that message rewrites the run before it. */
  dropsThinking: boolean;
}

export interface Held {
  request: ChatRequest;
  promptTokens: number;
  /** With the reply. */
  totalTokens: number;
}

export interface Miss {
  tokens: number;
  cause: string;
}

/** Strata leaves a checkpoint at the end of a system turn of 2,048 tokens or more. The rest is a margin for our estimate. */
const ROOT_TOKENS = 2250;
/** Two counts of the same place in a prompt differ by a header or two. */
const SLACK_TOKENS = 64;

function toolChange(before: ChatRequest, after: ChatRequest): string {
  const names = ({ tools = [] }: ChatRequest): Set<string> => new Set(tools.map((tool) => tool.function.name));
  const added = [...names(after).difference(names(before))].map((name) => `+${name}`);
  const removed = [...names(before).difference(names(after))].map((name) => `-${name}`);
  if (added.length + removed.length > 0)
    return `the tool list changed (${[...added, ...removed].slice(0, 5).join(", ")})`;
  const changed = after.tools?.find((tool, index) => !same(tool, before.tools?.[index]));
  return `the declaration of ${changed?.function.name} changed`;
}

/** The first thing that keeps `after` from extending `before`. Undefined when it only appends. */
export function firstChange(before: ChatRequest, after: ChatRequest, can: Abilities): string | undefined {
  if (before.model !== after.model) return `the model changed to ${after.model}`;
  if (!effortsShareCache(before.reasoning_effort, after.reasoning_effort, can))
    return `the thinking effort changed from ${before.reasoning_effort} to ${after.reasoning_effort}`;
  if (!same(before.tools, after.tools)) return toolChange(before, after);
  const index = before.messages.findIndex((message, at) => !same(message, after.messages[at]));
  if (index < 0) return undefined;
  const role = before.messages[index]?.role;
  const [was = [], is = []] = [before, after].map(({ messages }) => textOf(messages[index]?.content).split("\n"));
  const at = is.findIndex((line, number) => line !== was[number]);
  const line = [...is.slice(at < 0 ? is.length : at), ...was.slice(at < 0 ? is.length : at)].find((text) =>
    text.trim(),
  );
  const where = line ? `, at "${oneLine(line, 60)}"` : "";
  return role === "system"
    ? `the system prompt changed${where}`
    : `message ${index} (${role}) was changed or removed${where}`;
}

/** Whether `request` brings a new user message after a run in which the model thought. */
function followsThinking({ messages }: ChatRequest, held: Held): boolean {
  const runStart = held.request.messages.findLastIndex(({ role }) => role === "user");
  const since = messages.slice(runStart + 1);
  return since.some(({ role }) => role === "user") && since.some((message) => message.reasoning_content);
}

/** What the server should still hold of one conversation, and why it did not. */
export class ServerCache {
  held: Held | undefined;
  /** Of all turns and warm-ups. */
  readonly totals = { sent: 0, cached: 0, readSeconds: 0 };
  /** The head that is being kept, and the notes that stand in for its changes. */
  steady: Steady | undefined;
  readonly template: Template = { needsUser: false, dropsThinking: false };
  /** The prompt's size at the last user message, which is where a template that drops thinking starts to differ. */
  #runStartTokens = 0;

  forget(): void {
    this.held = undefined;
  }

  /** The next request starts with the real head. */
  release(): void {
    this.steady = undefined;
  }

  /** What `request` finds in the cache, if all goes well. */
  covering(request: ChatRequest, can: Abilities): Held | undefined {
    return this.held && !firstChange(this.held.request, request, can) ? this.held : undefined;
  }

  /** Whether the next user message may change how the last run is rendered. Where any prefix is reused, finding out is cheap. */
  mayRewriteRun({ anyPrefix }: Abilities): boolean {
    return this.template.dropsThinking || anyPrefix;
  }

  #causeOf(request: ChatRequest, usage: Usage, held: Held, can: Abilities): string {
    const change = firstChange(held.request, request, can);
    if (change) return change;
    const cached = usage.prompt_tokens_details?.cached_tokens ?? 0;
    const hasShrunk = usage.prompt_tokens < held.totalTokens;
    const resumedAtRun = cached > 0 && Math.abs(cached - this.#runStartTokens) < SLACK_TOKENS;
    if (followsThinking(request, held) && (this.template.dropsThinking || hasShrunk || resumedAtRun)) {
      this.template.dropsThinking = true;
      return "the model's chat template drops earlier thinking at each new message, which rewrites the last run";
    }
    return "the prompt only grew, so the server lost it (a restart, or another conversation took its place)";
  }

  /** Notes an answered request. Returns what the server had to read again, if anything. */
  record(request: ChatRequest, usage: Usage, can: Abilities): Miss | undefined {
    const { held } = this;
    const cached = usage.prompt_tokens_details?.cached_tokens ?? Infinity;
    this.totals.sent += usage.prompt_tokens;
    this.totals.cached += usage.prompt_tokens_details?.cached_tokens ?? 0;
    const tokens = Math.min(held?.promptTokens ?? 0, usage.prompt_tokens) - cached;
    const hasShrunk = held && usage.prompt_tokens < held.totalTokens - SLACK_TOKENS;
    const cause = held && (tokens > SLACK_TOKENS || hasShrunk) && this.#causeOf(request, usage, held, can);
    if (request.messages.at(-1)?.role === "user") this.#runStartTokens = usage.prompt_tokens;
    const totalTokens = usage.prompt_tokens + usage.completion_tokens;
    this.held = { request, promptTokens: usage.prompt_tokens, totalTokens };
    return cause ? { tokens, cause } : undefined;
  }
}

/**
 * A warm-up in the form that leaves a start of the next prompt in the cache. Where that needs a stand-in for the next
 * message, Strata is told to pin the place in front of it. A pin has its risks, so it is sent only when needed.
 */
export function asWarmUp(request: ChatRequest, promptTokens: number, template: Template, can: Abilities): ChatRequest {
  const { messages } = request;
  const last = messages.at(-1);
  const followedBy = (more: ChatMessage[]): ChatRequest => ({ ...request, messages: [...messages, ...more] });
  if (last?.tool_calls) {
    // llama.cpp would continue a final assistant message, and leave its calls out.
    const results = last.tool_calls.map(({ id }) => ({ role: "tool", tool_call_id: id, content: "." }));
    return can.anyPrefix ? followedBy(results) : request;
  }
  const hasUser = messages.some(({ role }) => role === "user");
  const needsStandIn =
    can.anyPrefix || (hasUser ? template.dropsThinking && last?.role !== "user" : template.needsUser);
  if (!needsStandIn) return request;
  const needsPin = hasUser || promptTokens < ROOT_TOKENS;
  return {
    ...followedBy([{ role: "user", content: "." }]),
    ...(needsPin && { strata_prefix: { messages: messages.length } }),
  };
}
