import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import * as v from "valibot";
import { readText } from "../config/files.ts";
import type { Settings } from "../config/merge.ts";
import { setAt, type Tree, valueAt } from "../config/tree.ts";
import { sum } from "../context/messages.ts";
import { Failure } from "../failure.ts";
import { RTX_5070, type Speeds } from "../server/speed.ts";
import { progressLine } from "../terminal/log.ts";
import { count } from "../terminal/text.ts";
import { type Figures, figuresOf } from "./clock.ts";
import { readRecording, sessionFiles } from "./recording.ts";
import { replay, type Setup, SIDES, type Side } from "./replay.ts";
import { scriptOf } from "./script.ts";

export interface Comparison extends Record<Side, Figures> {
  simulated: true;
  context: number;
  speeds: Speeds;
  sessions: ({ name: string } & Record<Side, Omit<Figures, "waits">>)[];
}

type Result = { name: string; turns: number } & Record<Side, Awaited<ReturnType<typeof replay>>>;

/** Much of a replay is sleep, so several overlap well. Each holds three pi processes. */
const SESSIONS_AT_ONCE = 5;

const positive = v.pipe(v.number(), v.gtValue(0));
const Rate = v.object({ fixedSeconds: v.pipe(v.number(), v.minValue(0)), tokensPerSecond: positive });
const SpeedsFile = v.object({ speeds: v.object({ short: Rate, long: Rate, outputPerSecond: positive }) });
const ToolsFile = v.array(
  v.object({
    name: v.string(),
    description: v.optional(v.string(), ""),
    parameters: v.optional(v.looseObject({}), { type: "object" }),
  }),
);

function readAs<S extends v.GenericSchema>(file: string, schema: S, expected: string): v.InferOutput<S> {
  const text = readText(file);
  if (text === undefined) throw new Failure(`${file} does not exist. It should be ${expected}.`);
  const parsed = v.safeParse(v.pipe(v.string(), v.parseJson(), schema), text);
  if (!parsed.success) throw new Failure(`${file} is not ${expected}.`);
  return parsed.output;
}

/** The user's own compaction and catalog settings. A replay never uploads, so Relace gives way to the digest. */
function replayConfig({ config, origins }: Settings): Tree {
  const tree: Tree = {};
  const keys = Object.keys(origins).filter((key) => /^(catalog\.|compaction\.(?!relace)|strata\.warm)/.test(key));
  for (const path of keys.map((key) => key.split("."))) setAt(tree, path, valueAt(config, path));
  if (config.compaction.route === "relace") setAt(tree, ["compaction", "route"], "local");
  return tree;
}

/** Replays each session through stock pi and strata-pi, side by side. */
export async function compare(
  paths: string[],
  window: number,
  files: Partial<Record<"skills" | "tools" | "speeds", string | undefined>>,
  settings: Settings,
): Promise<Comparison> {
  if (files.skills && !existsSync(files.skills))
    throw new Failure(`${files.skills} does not exist. It should be a folder of skills.`);
  const setup: Setup = {
    window,
    speeds: files.speeds ? readAs(files.speeds, SpeedsFile, "the output of strata-pi bench --json").speeds : RTX_5070,
    skills: files.skills && resolve(files.skills),
    tools: files.tools ? readAs(files.tools, ToolsFile, "a JSON list of {name, description, parameters}") : [],
    config: replayConfig(settings),
  };
  // Every file is checked before the first replay, and read again in its turn, so only a few are in memory.
  const sessions = sessionFiles(paths)
    .map((file) => ({ file, turns: scriptOf(readRecording(file)).length }))
    .filter(({ turns }) => turns > 0);
  const total = sum(sessions.map(({ turns }) => turns));
  if (total === 0) throw new Failure(`There is nothing to replay: ${paths.join(", ")} holds no reply from a model.`);

  const line = progressLine();
  const done = new Map<string, number>();
  async function replayAll({ file, turns }: (typeof sessions)[number]): Promise<Result> {
    const script = scriptOf(readRecording(file));
    const run = (side: Side): ReturnType<typeof replay> =>
      replay(script, side, setup, (turn) => {
        done.set(file + side, turn);
        line.show(`Replaying: turn ${count(sum([...done.values()]) / SIDES.length)} of ${count(total)}`);
      });
    const [stock, stockBest, strataPi] = await Promise.all([run("stock"), run("stockBest"), run("strataPi")]);
    return { name: basename(file).replace(/\.jsonl(\.gz)?$/, ""), turns, stock, stockBest, strataPi };
  }
  const results: Result[] = [];
  try {
    for (let at = 0; at < sessions.length; at += SESSIONS_AT_ONCE)
      results.push(...(await Promise.all(sessions.slice(at, at + SESSIONS_AT_ONCE).map(replayAll))));
  } finally {
    line.clear();
  }

  const figures = (some: Result[], side: Side): Figures =>
    figuresOf(
      some.flatMap((result) => result[side].costs),
      sum(some.map(({ turns }) => turns)),
      sum(some.map((result) => result[side].compactions)),
    );
  const brief = (result: Result, side: Side): Omit<Figures, "waits"> => {
    const { waits: _, ...rest } = figures([result], side);
    return rest;
  };
  return {
    simulated: true,
    context: window,
    speeds: setup.speeds,
    stock: figures(results, "stock"),
    stockBest: figures(results, "stockBest"),
    strataPi: figures(results, "strataPi"),
    sessions: results.map((result) => ({
      name: result.name,
      stock: brief(result, "stock"),
      stockBest: brief(result, "stockBest"),
      strataPi: brief(result, "strataPi"),
    })),
  };
}
