import { dirname, resolve, sep } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

const FILE_TOOLS = ["read", "edit", "write"];
/** pi expands or strips these before it opens a path. */
const SPECIAL_START = /^\s*(~|@|file:)/;

/** Nobody watches this model, so it gets no shell, and no file outside the sandbox that holds the project. */
export default function guard(pi: ExtensionAPI): void {
  pi.on("tool_call", ({ toolName, input }, { cwd }) => {
    if (toolName === "bash") return { block: true, reason: "The shell is off here. Use another tool." };
    if (!FILE_TOOLS.includes(toolName)) return undefined;
    const path = String((input as { path?: unknown }).path);
    const root = toolName === "read" ? dirname(cwd) : cwd;
    if (!SPECIAL_START.test(path) && resolve(cwd, path).startsWith(root + sep)) return undefined;
    return { block: true, reason: `${path} is outside the project. Use a relative path.` };
  });
  pi.registerCommand("real-engine-guard", { description: "Tool calls are confined", handler: async () => {} });
}
