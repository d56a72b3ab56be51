import { argumentsOf, type ChatMessage, type ChatRequest, type ChatToolCall, textOf } from "../server/wire.ts";

/** Strata's chat template. Its fixed sentences are stand-ins of the right length. */

export interface RenderedPrompt {
  text: string;
  /** Where each message's turn ends; the first is the system turn's end when there is one. */
  ends: number[];
  systemEnd: number;
  /** Just before the closing assistant header. */
  turnEnd: number;
  thinking: boolean;
}

const SENTENCES = { none: "", low: "Think briefly".padEnd(136, "."), medium: "", high: "Think hard".padEnd(207, ".") };
const SPELLINGS: [RegExp, keyof typeof SENTENCES][] = [
  [/^(none|off|minimal|disabled|false)$/, "none"],
  [/^low$/, "low"],
  [/^medium$/, "medium"],
  [/^(|high|xhigh|max|maximum)$/, "high"],
];

export function effortOf({
  reasoning_effort,
  chat_template_kwargs: kwargs,
}: ChatRequest): keyof typeof SENTENCES | undefined {
  if (kwargs?.enable_thinking !== undefined) return kwargs.enable_thinking ? "medium" : "none";
  const typed = String(reasoning_effort ?? "")
    .trim()
    .toLowerCase();
  return SPELLINGS.find(([pattern]) => pattern.test(typed))?.[1];
}

/** JSON with Python's separators. */
function pythonJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(pythonJson).join(", ")}]`;
  if (!value || typeof value !== "object") return JSON.stringify(value);
  return `{${Object.entries(value)
    .map(([key, inner]) => `${JSON.stringify(key)}: ${pythonJson(inner)}`)
    .join(", ")}}`;
}

export function renderCall(call: ChatToolCall): string {
  const parameters = Object.entries(argumentsOf(call)).map(
    ([key, value]) => `<parameter=${key}>\n${typeof value === "string" ? value : pythonJson(value)}\n</parameter>\n`,
  );
  return `<tool_call>\n<function=${call.function.name}>\n${parameters.join("")}</function>\n</tool_call>`;
}

export function renderAssistant(message: ChatMessage, keepsThinking = true): string {
  const body = [textOf(message.content).trim(), (message.tool_calls ?? []).map(renderCall).join("\n")].filter(Boolean);
  const thinking = keepsThinking ? `<think>\n${(message.reasoning_content ?? "").trim()}\n</think>\n\n` : "";
  return `<|im_start|>assistant\n${thinking}${body.join("\n\n")}<|im_end|>`;
}

export function render(request: ChatRequest, template?: "qwen"): RenderedPrompt {
  const effort = effortOf(request) ?? "high";
  const { messages } = request;
  const hasSystem = /^(system|developer)$/.test(messages[0]?.role ?? "");
  const tools = request.tool_choice === "none" ? [] : (request.tools ?? []);
  const toolLines = tools.map((tool) => `\n${pythonJson(tool.function)}`).join("");
  const head = [
    SENTENCES[effort],
    toolLines && "# Tools".padEnd(61, ".") + toolLines + "\nHow to call them".padEnd(826, "."),
    hasSystem ? textOf(messages[0]?.content).trim() : "",
  ].filter(Boolean);

  let text = head.length > 0 ? `<|im_start|>system\n${head.join("\n\n")}<|im_end|>\n` : "";
  const systemEnd = text.length;
  const thinkingFrom = template === "qwen" ? messages.findLastIndex(({ role }) => role === "user") : 0;
  const ends = messages.map((message, index) => {
    const body = textOf(message.content).trim();
    if (message.role === "assistant") {
      if (body || message.tool_calls?.length || index === messages.length - 1)
        text += `${renderAssistant(message, index >= thinkingFrom)}\n`;
    } else if (message.role === "tool") {
      if (messages[index - 1]?.role !== "tool") text += "<|im_start|>user";
      text += `\n<tool_response>\n${body}\n</tool_response>`;
      if (messages[index + 1]?.role !== "tool") text += "<|im_end|>\n";
    } else if (index > 0 || !hasSystem) text += `<|im_start|>user\n${body}<|im_end|>\n`;
    return text.length;
  });
  const thinking = effort !== "none";
  return {
    text: `${text}<|im_start|>assistant\n<think>\n${thinking ? "" : "\n</think>\n\n"}`,
    ends,
    systemEnd,
    turnEnd: text.length,
    thinking,
  };
}
