import { type ChatRequest, textOf } from "../server/wire.ts";
import type { Reply } from "./engine.ts";
import type { StandInTool } from "./stand-in-tools.ts";

/** The demo's script: a search, enough tool output to fill the window, and a recall of what was compacted away. */

export const TOUR_WINDOW = 16_384;
const STAGES = "setup fetch compile lint test bundle scan upload deploy".split(" ");

function logOf(stage: string): string {
  const lines = Array.from(
    { length: 190 },
    (_, step) => `[${stage} ${step + 1}/190] step finished in ${(step * 37) % 900} ms, cache hit, no warnings`,
  );
  if (stage === "setup") lines[95] = "[setup] note: the signing certificate expires today, see ticket OPS-4217";
  if (stage === "deploy") lines[189] = "[deploy] error: the signing certificate was refused";
  return lines.join("\n");
}

function tool(name: string, description: string, result?: string): StandInTool {
  const text = (about: string): object => ({ type: "string", description: about });
  const properties = {
    project: text("The project's short name"),
    since: text("Only what is newer than this ISO date"),
  };
  return {
    name,
    description,
    parameters: { type: "object", properties, required: ["project"] },
    ...(result && { result }),
  };
}

export const TOUR_TOOLS: StandInTool[] = [
  ...STAGES.map((stage) =>
    tool(`ci__${stage}_log`, `Read the log of the latest build's ${stage} stage.`, logOf(stage)),
  ),
  ...["issue", "pull_request", "release", "comment"].flatMap((thing) =>
    ["list", "create", "close"].map((verb) =>
      tool(`tracker__${verb}_${thing}`, `In the tracker, ${verb} a project's ${thing.replace("_", " ")}.`),
    ),
  ),
];

export function tourGuide(): (request: ChatRequest) => Reply {
  const steps: Reply[] = [
    {
      text: "I am a script, not a model, and I will look into a failed build. Twenty-one tools are hidden from my prompt, so I search for the right one.",
      calls: [{ name: "search_capabilities", args: { query: "read the build log" } }],
    },
    ...STAGES.map((stage) => ({
      text: `Reading the ${stage} log. I get only its ends and its errors, yet my 16K window is filling.`,
      calls: [{ name: "invoke_tool", args: { toolId: `ci__${stage}_log`, args: { project: "shop" } } }],
    })),
    {
      text: "The window filled, and the early logs were compacted away with no model call. The certificate came up in one of them.",
      calls: [{ name: "recall", args: { query: "signing certificate ticket" } }],
    },
  ];
  let next = 0;
  return ({ messages, max_completion_tokens }) => {
    if (max_completion_tokens === 1) return { text: "." };
    if (messages.at(-1)?.role === "user") next = 0;
    const ticket = /OPS-\d+/.exec(textOf(messages.at(-1)?.content))?.[0] ?? "(not found)";
    const ending =
      `The deploy failed because the signing certificate expired: ticket ${ticket}.\n\n` +
      "That was a simulation of a search, a compaction and a recall. Try /catalog, /compaction and /strata, or leave with Ctrl+D.";
    return steps[next++] ?? { text: ending };
  };
}
