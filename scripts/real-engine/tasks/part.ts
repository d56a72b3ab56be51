import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { createSandbox } from "../../../src/launcher/sandbox.ts";
import type { Side } from "../pi.ts";
import { row, sum, tableHead } from "../report.ts";
import { type Engine, startServer } from "../server.ts";
import { attempt, prepareHistory, type Trial } from "./attempt.ts";
import { writeCatalog } from "./catalog.ts";
import { GROUPS } from "./groups.ts";

/** The passes of each task, over all seeds. */
async function passesOf(shared: Omit<Trial, "seed">, seeds: number): Promise<number[]> {
  const { tasks } = shared.group;
  const passed: string[] = [];
  for (let seed = 1; seed <= seeds; seed++) {
    const trial = { ...shared, seed, stem: `${shared.stem}-${seed}` };
    await prepareHistory(trial);
    for (const task of tasks) {
      const passes = await attempt(trial, task);
      console.error(`${trial.side}, seed ${seed}, ${task.name}: ${passes ? "pass" : "fail"}`);
      if (passes) passed.push(task.name);
    }
  }
  return tasks.map((task) => passed.filter((name) => name === task.name).length);
}

export async function* tasksPart(
  engine: Engine,
  sides: Side[],
  names: string[],
  seeds: number,
  out: string,
): AsyncGenerator<string> {
  yield tableHead("Tasks passed, in all and by task", ["Group", ...sides]);
  mkdirSync(join(out, "tasks"));
  await using server = await startServer(engine, join(out, "tasks.log"), { fillsWindow: false });
  using stockSandbox = createSandbox();
  using ourSandbox = createSandbox();
  for (const [name, group] of Object.entries(GROUPS).filter(([name]) => names.includes(name))) {
    const cells: string[] = [];
    for (const side of sides) {
      const sandbox = side === "stock" ? stockSandbox : ourSandbox;
      const setup = await writeCatalog(sandbox.folder);
      const stem = join(out, "tasks", `${name}-${side}`);
      const passes = await passesOf({ origin: server.origin, side, sandbox, setup, group, stem }, seeds);
      cells.push(`${sum(passes)} of ${passes.length * seeds} (${passes.join(", ")})`);
    }
    yield row([group.title, ...cells]);
  }
}
