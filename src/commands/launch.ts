import { defineCommand } from "citty";
import { launch } from "../launcher/launch.ts";
import { serverArgs, sourcesFrom } from "./shared.ts";

export default defineCommand({
  meta: { name: "launch", description: "Start pi against Strata (the default). Any other argument goes to pi" },
  args: {
    ...serverArgs,
    model: { type: "string", valueHint: "ID", description: "A model id or variant; the loaded one by default" },
    demo: { type: "boolean", description: "Take a tour against a simulated server" },
    "dry-run": { type: "boolean", description: "Print the plan and write nothing" },
  },
  async run({ args, data: piArgs }): Promise<number> {
    const dryRun = args["dry-run"] ?? false;
    if (args.demo) return (await import("../launcher/demo.ts")).demo(piArgs, dryRun);
    return launch({ ...sourcesFrom(args), piArgs }, { dryRun });
  },
});
