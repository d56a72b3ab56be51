import { randomUUID } from "node:crypto";
import { type AssistantMessage, contentText, type ToolCall } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { parseStructured, trailingCalls } from "../../../catalog/arguments.ts";
import type { Catalog } from "../../../catalog/catalog.ts";
import { invokeDeclaration } from "../../../catalog/tools.ts";
import type { Tree } from "../../../config/tree.ts";
import { INVOKE, INVOKED } from "../../../context/invoked.ts";
import { PROVIDER } from "../../runtime.ts";
import { isValidationError } from "../internals.ts";
import type { Loadout } from "./loadout.ts";

type Content = AssistantMessage["content"];

/** It runs only what pi lets no model call directly, such as an MCP tool that waits to be found. */
export function invokeTool(catalog: Catalog, isOn: () => boolean): ToolDefinition {
  return {
    ...invokeDeclaration,
    directCallError: (name) => (isOn() ? catalog.redirect(name, "tool") : undefined),
    async execute(_id, params, signal, onUpdate, ctx) {
      const { toolId, args = {} } = params as { toolId: string; args?: Tree };
      const tool = catalog.tool(toolId, args);
      const options = { ...(signal && { signal }), ...(onUpdate && { onUpdate }) };
      const { result, isError } = await ctx.executeTool(tool.name, parseStructured(args, tool.parameters), options);
      const isMiscalled = isError && isValidationError(contentText(result.content));
      return {
        content: isMiscalled ? [...result.content, { type: "text", text: catalog.usage(tool) }] : result.content,
        isError,
        details: { toolId: tool.name, details: result.details },
        ...(result.terminate && { terminate: true }),
      };
    },
  };
}

/** Older Strata leaves a call to an undeclared tool in the reply's text. */
function withCallsFromText(content: Content, catalog: Catalog): Content {
  return content.flatMap((block): Content => {
    if (block.type !== "text" || !block.text.includes("</tool_call>")) return [block];
    const { before, calls } = trailingCalls(block.text);
    const blocks = calls.map(({ name, args }): ToolCall => {
      const parameters = catalog.tools.find((tool) => tool.name === name)?.parameters;
      const id = `call_${randomUUID().replaceAll("-", "")}`;
      return { type: "toolCall", id, name, arguments: parseStructured(args, parameters) as ToolCall["arguments"] };
    });
    return calls.length === 0 ? [block] : [...(before ? [{ ...block, text: before }] : []), ...blocks];
  });
}

/**
 * Turns a gateway call into the real call before pi runs it. Its order in the batch, its hooks, its rendering and its
 * stored result are then the real tool's.
 */
export function registerCalls(pi: ExtensionAPI, loadout: Loadout): void {
  const { catalog, state } = loadout;
  const asReal = (block: Content[number]): Content[number] => {
    const real =
      block.type === "toolCall" && block.name === INVOKE && catalog.realCall(block.arguments, loadout.active);
    return real ? ({ ...block, ...real, [INVOKED]: block.arguments } as ToolCall) : block;
  };

  pi.on("message_end", ({ message }) => {
    if (message.role !== "assistant" || !/^(stop|toolUse)$/.test(message.stopReason) || !state.current)
      return undefined;
    const mayHoldText = message.provider === PROVIDER && state.current.isOn;
    const content = (mayHoldText ? withCallsFromText(message.content, catalog) : message.content).map(asReal);
    const hasNewCall = content.some((block) => block.type === "toolCall" && !message.content.includes(block));
    return hasNewCall ? { message: { ...message, content, stopReason: "toolUse" } } : undefined;
  });

  pi.on("message_end", ({ message }) => {
    if (message.role !== "toolResult" || !message.isError || !isValidationError(contentText(message.content)))
      return undefined;
    const tool = state.current?.hidden.find(({ name }) => name === message.toolName);
    return (
      tool && { message: { ...message, content: [...message.content, { type: "text", text: catalog.usage(tool) }] } }
    );
  });

  // The screen picks a call's renderer by the first name that it sees, so it is not shown the gateway's.
  pi.on("message_update", ({ message }, ctx) => {
    if (ctx.mode === "tui" && message.role === "assistant" && state.current)
      message.content = message.content.filter((block) => block.type !== "toolCall" || block.name !== INVOKE);
  });
}
