import { defineCommand } from "citty";
import { parseTokens } from "../config/sizes.ts";
import { UsageFailure } from "../failure.ts";
import { connect, jsonArg, loadAndWarn, printJson, serverArgs } from "./shared.ts";

const SMALLEST_WINDOW = 4096;
const LARGEST_WINDOW = 2 ** 20;

function windowFrom(typed: string): number {
  const window = parseTokens(typed);
  if (window >= SMALLEST_WINDOW && window <= LARGEST_WINDOW) return window;
  throw new UsageFailure(
    `--context must be a number of tokens from ${SMALLEST_WINDOW} to ${LARGEST_WINDOW}, such as 65536 or 64K, not "${typed}".`,
  );
}

const replay = defineCommand({
  meta: { name: "replay", description: "Replay pi sessions through stock pi and strata-pi, against the simulator" },
  args: {
    session: { type: "positional", description: "Session files (.jsonl or .jsonl.gz), or folders of them" },
    context: { type: "string", valueHint: "N", default: "65536", description: "The simulated window, in tokens" },
    skills: { type: "string", valueHint: "DIR", description: "A folder of skills to give both" },
    tools: { type: "string", valueHint: "FILE", description: "A JSON list of tool definitions to give both" },
    speeds: {
      type: "string",
      valueHint: "FILE",
      description: "The output of `bench --json`, in place of the built-in speeds",
    },
    ...serverArgs,
    ...jsonArg,
  },
  async run({ args }): Promise<void> {
    const window = windowFrom(args.context);
    const [{ compare }, { replayReport }] = await Promise.all([
      import("../bench/compare.ts"),
      import("../bench/report.ts"),
    ]);
    const comparison = await compare(args._, window, args, await loadAndWarn(args));
    if (args.json) printJson(comparison);
    else console.log(replayReport(comparison));
  },
});

export default defineCommand({
  meta: { name: "bench", description: "Measure your server's reading and writing speeds" },
  args: { ...serverArgs, ...jsonArg },
  subCommands: { replay },
  async run({ args }): Promise<void> {
    const [{ measureServer }, { liveReport }] = await Promise.all([
      import("../bench/live.ts"),
      import("../bench/report.ts"),
    ]);
    const { strata, server } = await connect(args);
    const measured = await measureServer(strata, server);
    if (args.json) printJson(measured);
    else console.log(liveReport(measured));
  },
});
