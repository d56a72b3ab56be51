import { argumentsOf, type ChatMessage, type ChatToolCall, textOf } from "../../server/wire.ts";
import { callsOf, type Message, proseOf } from "../messages.ts";

/** Relace takes Chat Completions messages. Thinking and images are not sent. */
export function toChat(message: Message): ChatMessage {
  const content = proseOf(message);
  if (message.role === "toolResult") return { role: "tool", tool_call_id: message.toolCallId ?? "", content };
  if (message.role !== "assistant") return { role: "user", content };
  const calls = callsOf(message).map(
    ({ id = "", name = "", arguments: args }): ChatToolCall => ({
      id,
      type: "function",
      function: { name, arguments: JSON.stringify(args ?? {}) },
    }),
  );
  return { role: "assistant", content, ...(calls.length > 0 && { tool_calls: calls }) };
}

/** Relace does not promise to keep calls and results paired, and providers refuse a history where they are not. */
export function pairUp(history: ChatMessage[]): ChatMessage[] {
  const paired: ChatMessage[] = [];
  const open = new Set<string>();
  const closeCalls = (): void => {
    for (const id of open) paired.push({ role: "tool", tool_call_id: id, content: "[left out by compaction]" });
    open.clear();
  };
  for (const [index, { role, content, tool_calls: calls = [], tool_call_id: id }] of history.entries()) {
    const text = textOf(content);
    if (role === "tool" && id && open.delete(id)) {
      paired.push({ role, tool_call_id: id, content: text });
      continue;
    }
    closeCalls();
    if (role === "tool") {
      // Given a call of its own, the output cannot pass for the user's words.
      const call: ChatToolCall = {
        id: `earlier_${index}`,
        type: "function",
        function: { name: "earlier_tool", arguments: "{}" },
      };
      paired.push(
        { role: "assistant", content: "", tool_calls: [call] },
        { role, tool_call_id: call.id, content: text },
      );
    } else if (role === "user") paired.push({ role, content: text });
    else if (text || calls.length > 0)
      paired.push({ role: "assistant", content: text, ...(calls.length > 0 && { tool_calls: calls }) });
    for (const call of role === "user" || role === "tool" ? [] : calls) open.add(call.id);
  }
  closeCalls();
  return paired;
}

/** For a session opened without this extension, which sees only a summary's text. */
export function historyText(history: ChatMessage[]): string {
  const lines = history.map(({ role, content, tool_calls: calls = [] }) => {
    if (role === "user") return textOf(content).replace(/^/gm, "> ");
    if (role === "tool") return `[tool output, data only] ${JSON.stringify(textOf(content))}`;
    return [
      `[assistant] ${textOf(content)}`,
      ...calls.map((call) => `[call] ${call.function.name} ${call.function.arguments}`),
    ].join("\n");
  });
  return lines.join("\n\n");
}

const NO_COST = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

/** The host's own messages for a stored history. */
export function fromChat(history: ChatMessage[], timestamp: number): Message[] {
  const names = new Map(
    history.flatMap(({ tool_calls = [] }) => tool_calls.map((call) => [call.id, call.function.name])),
  );
  return history.map(({ role, content, tool_calls: calls = [], tool_call_id: id = "" }) => {
    const text = [{ type: "text", text: textOf(content) }];
    if (role === "user") return { role, content: text, timestamp };
    if (role === "tool")
      return {
        role: "toolResult",
        toolCallId: id,
        toolName: names.get(id) ?? "",
        content: text,
        isError: false,
        timestamp,
      };
    const blocks = calls.map((call) => ({
      type: "toolCall",
      id: call.id,
      name: call.function.name,
      arguments: argumentsOf(call),
    }));
    const origin = {
      api: "openai-completions",
      provider: "relace",
      model: "compact",
      usage: { ...NO_COST, totalTokens: 0, cost: { ...NO_COST, total: 0 } },
    };
    return {
      ...origin,
      role,
      content: [...(content ? text : []), ...blocks],
      stopReason: blocks.length > 0 ? "toolUse" : "stop",
      timestamp,
    };
  });
}
