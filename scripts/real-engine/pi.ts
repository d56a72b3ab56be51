import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { BEST_SETTINGS, stockPi } from "../../src/bench/stock.ts";
import { STRATA_PI } from "../../src/launcher/pi.ts";
import { Rpc } from "../../src/launcher/rpc.ts";
import type { Sandbox } from "../../src/launcher/sandbox.ts";
import type { StandInTool } from "../../src/simulator/stand-in-tools.ts";
import { standIns } from "../../src/simulator/stand-ins.ts";
import { WINDOW } from "./server.ts";

export const SIDES = ["stock", "strata-pi"] as const;
export type Side = (typeof SIDES)[number];

/** pi keeps this much of the window from every answer. */
const PI_MARGIN = 4096;
/** The best settings found for stock pi, at a 64K window. */
const BEST = { window: 65_536, ...BEST_SETTINGS };

export interface Setup {
  skills?: string | undefined;
  tools: StandInTool[];
}

export interface Launch extends Setup {
  side: Side;
  sandbox: Sandbox;
  baseUrl: string;
  /** The session file to continue or create. */
  session: string;
  extensions?: string[] | undefined;
}

export function productCommand(...args: string[]): string[] {
  return [...STRATA_PI, ...args];
}

/** The scaled reserve is under pi's margin, which would leave answers no room, so the window is overstated to match. */
async function tunedStockPi(folder: string, baseUrl: string): Promise<string[]> {
  const command = await stockPi(folder, baseUrl, WINDOW + PI_MARGIN);
  const scale = WINDOW / BEST.window;
  const compaction = {
    reserveTokens: BEST.reserveTokens * scale + PI_MARGIN,
    keepRecentTokens: BEST.keepRecentTokens * scale,
  };
  await Bun.write(join(folder, "settings.json"), JSON.stringify({ compaction }));
  return command;
}

/** The path is in the system prompt, so it stays the same from one task to the next and the cache covers it. */
export function projectOf(sandbox: Sandbox): string {
  return join(sandbox.folder, "project");
}

/** pi moves away any session file that it finds at the top of its agent folder. */
export function sessionFile(sandbox: Sandbox, name: string): string {
  const folder = join(sandbox.folder, "sessions");
  mkdirSync(folder, { recursive: true });
  return join(folder, `${name}.jsonl`);
}

export async function resetProject(sandbox: Sandbox, files: Record<string, string>): Promise<void> {
  const project = projectOf(sandbox);
  rmSync(project, { recursive: true, force: true });
  mkdirSync(project);
  for (const [name, text] of Object.entries(files)) await Bun.write(join(project, name), text);
}

export async function startPi({ side, sandbox, baseUrl, session, skills, tools, extensions }: Launch): Promise<Rpc> {
  const program =
    side === "stock"
      ? await tunedStockPi(sandbox.folder, baseUrl)
      : productCommand("launch", "--base-url", baseUrl, "--");
  const declared = await standIns(sandbox.folder, tools);
  const args = [
    ...["--mode", "rpc", "--session", session, "--no-context-files", "--thinking", "off", ...declared.args],
    ...["guard.ts", ...(extensions ?? [])].flatMap((name) => ["-e", join(import.meta.dir, "extensions", name)]),
    ...(skills ? ["--skill", skills] : []),
  ];
  const env = { ...sandbox.env, ...declared.env, NO_PROXY: "127.0.0.1", no_proxy: "127.0.0.1" };
  const pi = new Rpc([...program, ...args], { cwd: projectOf(sandbox), env });
  if ((await pi.commandNames()).includes("real-engine-guard")) return pi;
  await pi[Symbol.asyncDispose]();
  throw new Error("pi did not load the guard that confines the model's tool calls.");
}
