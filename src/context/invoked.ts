import { type Block, callsOf, type Message } from "./messages.ts";

/** A call through the gateway is stored as a call to the real tool. This key keeps what the model wrote. A released format. */
export const INVOKED = "strataPiInvoked";
export const INVOKE = "invoke_tool";

type Invoked = Block & { [INVOKED]?: Block["arguments"] };

/** The messages with each call as the model wrote it, so that the server's cache holds and the model keeps its habit. */
export function asWritten<M extends Message>(messages: M[]): M[] {
  const rewritten = new Set<string | undefined>();
  return messages.map((message) => {
    if (message.role === "toolResult")
      return rewritten.has(message.toolCallId) ? { ...message, toolName: INVOKE } : message;
    if (message.role !== "assistant" || !callsOf(message).some((call) => INVOKED in call)) return message;
    const content = (message.content as Invoked[]).map(({ [INVOKED]: written, ...block }) => {
      if (written) rewritten.add(block.id);
      return written ? { ...block, name: INVOKE, arguments: written } : block;
    });
    return { ...message, content };
  });
}
