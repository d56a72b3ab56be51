import { blocksOf } from "../../digest/messages.ts";
import { RECALL_TOOL, recall } from "../../digest/recall.ts";
import { type Image, type PlainTool, textResult } from "../tool.ts";
import type { CommandContext } from "./command.ts";
import { type Entry, readSession } from "./session.ts";

const [PAGE_CHARS, MOST_IMAGES] = [8000, 4];

export const recallTool: PlainTool<{ query?: string; id?: string }, CommandContext> = {
  name: RECALL_TOOL,
  label: "Recall",
  description: "Search earlier messages and output, even if compacted, or read one by id.",
  parameters: { type: "object", properties: { query: { type: "string" }, id: { type: "string" } } },
  async execute(_id, args, _signal, _onUpdate, ctx) {
    const { items } = readSession(ctx.sessionManager.getBranch() as Entry[]);
    // A quarter of the window's tokens, as characters, is about a fourteenth of the window.
    const result = textResult(
      recall(items, args, Math.min(PAGE_CHARS, Math.floor((ctx.model?.contextWindow ?? Infinity) / 4))),
    );
    const named = items.find(({ id }) => id === args.id?.trim());
    const images = named ? blocksOf(named.message).filter(({ type }) => type === "image") : [];
    return { ...result, content: [...result.content, ...(images.slice(0, MOST_IMAGES) as Image[])] };
  },
};
