import { readFileSync } from "node:fs";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Turn } from "./script.ts";

/** A pi extension. It blocks every tool call, and puts the recorded result in place of the refusal. */
export default function replay(pi: ExtensionAPI): void {
  const turns: Turn[] = JSON.parse(readFileSync(process.env.STRATA_PI_REPLAY ?? "", "utf8"));
  const turnOf = (callId = ""): number => Number(callId.split("_")[1]);

  pi.on("tool_call", () => ({ block: true }));
  pi.on("message_end", ({ message }) => {
    const result = message.role === "toolResult" && turns[turnOf(message.toolCallId)]?.results[message.toolCallId];
    return result
      ? { message: { ...message, content: [{ type: "text", text: result.text }], isError: result.isError } }
      : undefined;
  });
  pi.on("turn_end", ({ toolResults }, ctx) => {
    if (toolResults.length === 0) return;
    const next = turns[turnOf(toolResults[0]?.toolCallId) + 1];
    if (next?.prompt && next.steers)
      pi.sendMessage({ customType: "replay", content: next.prompt, display: true }, { deliverAs: "steer" });
    else if (!next || next.prompt) ctx.abort();
  });
  // The driver looks for this before it sends anything: without the block above, pi would run recorded commands.
  pi.registerCommand("replay-guard", { description: "Tool calls are blocked", handler: async () => {} });
}
