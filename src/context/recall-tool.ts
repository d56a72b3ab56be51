import type { Conversation } from "./conversation.ts";
import { RECALL_TOOL, recall } from "./recall.ts";
import type { Image, PlainTool } from "./tool.ts";
import { TUNING } from "./tuning.ts";

export function recallTool<C extends { model: { contextWindow: number } | undefined }>(
  conversationOf: (ctx: C) => Conversation,
  name = RECALL_TOOL,
): PlainTool<{ query?: string; id?: string }, C> {
  return {
    name,
    label: "Recall",
    description: "Search earlier messages and output, even if compacted, or read one by id.",
    parameters: { type: "object", properties: { query: { type: "string" }, id: { type: "string" } } },
    async execute(_id, args, _signal, _onUpdate, ctx) {
      const { chars, charsPerWindowToken } = TUNING.recallPage;
      const pageChars = Math.min(chars, Math.floor((ctx.model?.contextWindow ?? Infinity) * charsPerWindowToken));
      const { text, images } = recall(conversationOf(ctx).history.items, args, pageChars, name);
      return { content: [{ type: "text", text }, ...(images as Image[])], details: undefined };
    },
  };
}
