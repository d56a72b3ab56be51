import { readFileSync } from "node:fs";
import type { ExtensionAPI, ToolDefinition } from "@earendil-works/pi-coding-agent";

export interface StandInTool {
  name: string;
  description: string;
  parameters: object;
  result?: string;
}

/** A pi extension. It declares the tools listed in the JSON file at `STRATA_PI_STAND_INS`; each gives a fixed result. */
export default function standInTools(pi: ExtensionAPI): void {
  const file = process.env.STRATA_PI_STAND_INS;
  const tools: StandInTool[] = file ? JSON.parse(readFileSync(file, "utf8")) : [];
  for (const { name, description, parameters, result = "Done." } of tools) {
    pi.registerTool({
      name,
      label: name,
      description,
      parameters: parameters as ToolDefinition["parameters"],
      execute: async () => ({ content: [{ type: "text", text: result }], details: undefined }),
    });
  }
}
