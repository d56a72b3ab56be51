import { randomUUID } from "node:crypto";
import { type AssistantMessage, contentText, type ToolCall } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { parseStructured, trailingCalls } from "../../../catalog/arguments.ts";
import type { Catalog } from "../../../catalog/catalog.ts";
import { GATEWAY } from "../../../catalog/layout.ts";
import { invokeDeclaration } from "../../../catalog/tools.ts";
import type { Tree } from "../../../config/tree.ts";
import { PROVIDER } from "../../runtime.ts";
import { isValidationError } from "../internals.ts";

/** The two ways to run a hidden tool. Both go through pi's validation and permission handlers under its real name. */
export function registerCalls(pi: ExtensionAPI, catalog: Catalog, isOn: () => boolean): void {
  pi.registerTool({
    ...invokeDeclaration,
    directCallError: (name) => (isOn() ? catalog.redirect(name, "tool") : undefined),
    async execute(_id, params, signal, onUpdate, ctx) {
      const { toolId, args = {} } = params as { toolId: string; args?: Tree };
      const tool = catalog.tool(
        toolId,
        ctx.tools.filter(({ name }) => name !== invokeDeclaration.name),
      );
      const options = { ...(signal && { signal }), ...(onUpdate && { onUpdate }) };
      const { result, isError } = await ctx.executeTool(tool.name, parseStructured(args, tool.parameters), options);
      const isMiscalled = isError && isValidationError(contentText(result.content)) && !GATEWAY.includes(tool.name);
      const content = isMiscalled
        ? [...result.content, { type: "text" as const, text: catalog.usage(tool) }]
        : result.content;
      return {
        content,
        isError,
        details: { toolId: tool.name, details: result.details },
        ...(result.terminate && { terminate: true }),
      };
    },
  });

  pi.on("message_end", ({ message }) => {
    if (
      message.role !== "assistant" ||
      message.provider !== PROVIDER ||
      !/^(stop|toolUse)$/.test(message.stopReason) ||
      !isOn()
    )
      return undefined;
    const content = message.content.flatMap((block): AssistantMessage["content"] => {
      if (block.type !== "text" || !block.text.includes("</tool_call>")) return [block];
      const { before, calls } = trailingCalls(block.text);
      const blocks = calls.map(({ name, args }): ToolCall => {
        const parameters = catalog.tools.find((tool) => tool.name === name)?.parameters;
        return {
          type: "toolCall",
          id: `call_${randomUUID().replaceAll("-", "")}`,
          name,
          arguments: parseStructured(args, parameters) as ToolCall["arguments"],
        };
      });
      return calls.length === 0 ? [block] : [...(before ? [{ ...block, text: before }] : []), ...blocks];
    });
    const hasNewCall = content.some((block) => block.type === "toolCall" && !message.content.includes(block));
    return hasNewCall ? { message: { ...message, content, stopReason: "toolUse" } } : undefined;
  });
}
