import { join } from "node:path";
import type { StandInTool } from "./stand-in-tools.ts";

/** The arguments and environment that give a pi these tools. */
export async function standIns(
  folder: string,
  tools: StandInTool[],
): Promise<{ args: string[]; env: Record<string, string> }> {
  const file = join(folder, "stand-ins.json");
  await Bun.write(file, JSON.stringify(tools));
  return { args: ["-e", join(import.meta.dir, "stand-in-tools.ts")], env: { STRATA_PI_STAND_INS: file } };
}
