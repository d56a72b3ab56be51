import type { Config } from "../config/schema.ts";
import { isTree } from "../config/tree.ts";
import { INVOKE } from "../context/invoked.ts";
import { type PlainTool, textResult } from "../context/tool.ts";
import { invokeArguments, textArgument } from "./arguments.ts";
import type { Catalog, Query } from "./catalog.ts";
import { SEARCH, SKILL, searchDescription } from "./layout.ts";

/** The gateway's tools. Each word here is read on every turn, so they say little. */

export function searchTool(
  catalog: Catalog,
  config: Config["catalog"],
  onFound: (strong: string[]) => void,
): PlainTool<Query> {
  return {
    name: SEARCH,
    label: "Search capabilities",
    description: searchDescription({ hidden: [], pruned: [] }),
    parameters: {
      type: "object",
      properties: { query: { type: "string" }, topKTools: { type: "number" }, topKSkills: { type: "number" } },
      required: ["query"],
    },
    prepareArguments: (raw) => ({
      ...(isTree(raw) && raw),
      query: textArgument(raw, ["query"], `${SEARCH} needs a query: a few words for the job that you have to do.`),
    }),
    async execute(_id, query) {
      const { text, strong } = catalog.search(query, config);
      onFound(strong);
      return textResult(text, { strong });
    },
  };
}

export function skillTool(catalog: Catalog): PlainTool<{ skillId: string }> {
  return {
    name: SKILL,
    label: "Load skill",
    description: "Load a skill by name.",
    parameters: { type: "object", properties: { skillId: { type: "string" } }, required: ["skillId"] },
    prepareArguments: (raw) => ({
      skillId: textArgument(raw, ["skillId", "name", "id"], `Call ${SKILL} as {"skillId": "the skill's name"}.`),
    }),
    execute: async (_id, { skillId }) => textResult(catalog.skillText(skillId)),
  };
}

/** The host adds `execute`. */
export const invokeDeclaration: Omit<PlainTool<ReturnType<typeof invokeArguments>>, "execute"> = {
  name: INVOKE,
  label: "Invoke tool",
  description: "Run a tool that is named but not declared.",
  parameters: {
    type: "object",
    properties: { toolId: { type: "string" }, args: { type: "object" } },
    required: ["toolId"],
  },
  prepareArguments: invokeArguments,
};
