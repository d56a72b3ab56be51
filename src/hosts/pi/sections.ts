import { renderSystemMessageUpdate } from "@earendil-works/pi-ai";
import type { Messages } from "./prompt.ts";

/** pi rewrites these sections of the system prompt as MCP servers come and go. */
const VOLATILE_SECTIONS = new Set(["mcp_servers", "codemode"]);

/** Tells the model of such a change where it happened, instead of at the top. The next compaction folds it in. */
export function appendSectionUpdates(messages: Messages): Messages {
  const firstReply = messages.findIndex(({ role }) => role === "assistant");
  return messages.flatMap((message, index): Messages => {
    if (message.role !== "system" || firstReply < 0 || index < firstReply) return [message];
    const { moved = [], kept = [] } = Object.groupBy(Object.entries(message.sections ?? {}), ([name]) =>
      VOLATILE_SECTIONS.has(name) ? "moved" : "kept",
    );
    if (moved.length === 0) return [message];
    const content = renderSystemMessageUpdate({ ...message, content: "", sections: Object.fromEntries(moved) });
    return [
      { ...message, sections: Object.fromEntries(kept) },
      { role: "user", content, timestamp: message.timestamp },
    ];
  });
}
