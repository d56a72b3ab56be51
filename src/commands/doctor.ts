import { defineCommand } from "citty";
import { examine, reportOf } from "../doctor/examine.ts";
import { jsonArg, printJson, serverArgs, sourcesFrom } from "./shared.ts";

export default defineCommand({
  meta: { name: "doctor", description: "Check the set-up and say what to do about each problem" },
  args: { ...serverArgs, ...jsonArg },
  async run({ args, data: piArgs }): Promise<number> {
    const examination = await examine({ ...sourcesFrom(args), piArgs, isLaunch: true });
    if (args.json) printJson(examination);
    else console.log(reportOf(examination));
    return examination.healthy ? 0 : 1;
  },
});
