import { randomBytes } from "node:crypto";
import type { ChatMessage, ChatRequest, ChatToolCall } from "../server/wire.ts";
import type { Engine, Reply } from "./engine.ts";
import { type RenderedPrompt, renderCall } from "./render.ts";
import { firstTokens, type TokenCounter } from "./tokens.ts";

export const hex = (): string => randomBytes(12).toString("hex");

export interface Output {
  message: ChatMessage;
  finish: string;
  rejected: string[];
  /** The cap, if the reply reached it. */
  cutAt?: number | undefined;
}

const THOUGHT_ENOUGH = "\n\nI have thought about this long enough; time to give my answer.\n";

/** The names that the server hands over as calls: the declared ones, and those that the history has called. */
function callableIn(request: ChatRequest): Set<string> {
  const known = new Set(request.tools?.map((tool) => tool.function.name));
  if (known.size > 0)
    for (const call of request.messages.flatMap((message) => message.tool_calls ?? [])) known.add(call.function.name);
  return known;
}

/** Strata holds back a call to an undeclared tool, tells the model so, and has it write once more. */
export function replyTo({ options }: Engine, request: ChatRequest, cap: number): Reply {
  const ask = (messages: ChatMessage[]): Reply =>
    options.respond?.({ ...request, messages }, cap) ?? { text: "This is a simulated reply." };
  const first = ask(request.messages);
  const known = callableIn(request);
  const isHeldBack = known.size > 0 && first.calls?.length && first.calls.every(({ name }) => !known.has(name));
  if (!isHeldBack || (options.undeclaredToolCalls ?? "retry") !== "retry") return first;
  const note = `${first.calls?.[0]?.name} is not one of the tools you can call: ${[...known].join(", ")}.`;
  return ask([...request.messages, { role: "user", content: note }]);
}

/** Thinking is closed at its budget, or else at three quarters of a cap of 1,024 or more. */
function thinkingOf(
  request: ChatRequest,
  { thinking = "", uncapped }: Reply,
  cap: number,
  count: TokenCounter,
): string {
  const asked = request.reasoning_budget_tokens ?? request.thinking_budget_tokens;
  const most = cap - Math.min(Math.max(512, cap / 4), cap / 2);
  const budget = asked ? Math.min(asked, most) : cap >= 1024 ? most : Infinity;
  return uncapped || count(thinking) <= budget ? thinking : firstTokens(thinking, budget, count) + THOUGHT_ENOUGH;
}

/** The reply as the server hands it over: cut at the cap, and with undeclared calls left as text. */
export function outputOf(
  { options, count }: Engine,
  request: ChatRequest,
  prompt: RenderedPrompt,
  reply: Reply,
  cap: number,
): Output {
  const known = callableIn(request);
  const calls = (reply.calls ?? []).map(
    ({ name, args, id }): ChatToolCall => ({
      id: id ?? `call_${hex()}`,
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    }),
  );
  const rejected = options.undeclaredToolCalls === "call" ? [] : calls.filter((call) => !known.has(call.function.name));
  const accepted = calls.filter((call) => !rejected.includes(call));
  const content = [reply.text, ...rejected.map(renderCall)].filter(Boolean).join("\n\n");
  const reasoning = prompt.thinking ? thinkingOf(request, reply, cap, count) : "";

  const room = reply.uncapped ? Infinity : cap;
  const isCut = count(reasoning + content + accepted.map(renderCall).join("")) > room;
  const message: ChatMessage = {
    role: "assistant",
    content: firstTokens(content, room - count(reasoning), count) || null,
    ...(reasoning && { reasoning_content: firstTokens(reasoning, room, count) }),
    ...(accepted.length > 0 && !isCut && { tool_calls: accepted }),
  };
  const finish = isCut ? "length" : (reply.finish ?? (accepted.length > 0 ? "tool_calls" : "stop"));
  return { message, finish, cutAt: isCut ? cap : undefined, rejected: rejected.map((call) => call.function.name) };
}
