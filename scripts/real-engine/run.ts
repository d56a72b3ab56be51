import { appendFileSync, existsSync, mkdirSync, readdirSync } from "node:fs";
import { availableParallelism, cpus, homedir } from "node:os";
import { join, resolve } from "node:path";
import { defineCommand, runMain } from "citty";
import { buildKernels, getModel, LLAMA_BUILD, llamaProgram } from "./install.ts";
import { type Setup, SIDES } from "./pi.ts";
import { type Engine, WINDOW } from "./server.ts";
import { GROUPS } from "./tasks/groups.ts";
import { tasksPart } from "./tasks/part.ts";
import { waitPart } from "./wait-part.ts";

const PARTS = ["wait", "tasks"];

function choose<T extends string>(flag: string, typed: string | undefined, known: readonly T[]): T[] {
  const chosen = (typed?.split(",") ?? [...known]) as T[];
  if (chosen.every((name) => known.includes(name))) return chosen;
  throw new Error(`--${flag} takes ${known.join(", ")}, not "${typed}".`);
}

async function setupsFrom(skills: string | undefined, tools: string | undefined): Promise<Record<string, Setup>> {
  const light = { tools: [] };
  if (!skills && !tools) return { light };
  if (skills && !existsSync(skills)) throw new Error(`There is no folder ${skills}.`);
  return { light, heavy: { skills: skills && resolve(skills), tools: tools ? await Bun.file(tools).json() : [] } };
}

function heading({ model, kernels }: Engine): string {
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}`;
  const build = `llama.cpp build ${LLAMA_BUILD}${kernels ? " with native CPU kernels" : ""}`;
  return `# ${model.name}\n\n${build}, a window of ${WINDOW} tokens, ${machine}.`;
}

const command = defineCommand({
  meta: { name: "real-engine", description: "Run stock pi and strata-pi on llama-server with a real model" },
  args: {
    cache: { type: "string", valueHint: "DIR", default: join(homedir(), ".cache", "strata-pi-real-engine") },
    model: { type: "string", valueHint: "HF_ID or .gguf", default: "HuggingFaceTB/SmolLM2-1.7B-Instruct" },
    only: { type: "string", valueHint: PARTS.join("|") },
    sides: { type: "string", valueHint: SIDES.join(",") },
    groups: { type: "string", valueHint: "A,B", description: `Of ${Object.keys(GROUPS).join(", ")}` },
    seeds: { type: "string", valueHint: "N", default: "3" },
    skills: { type: "string", valueHint: "DIR", description: "The heavy set-up's skills" },
    tools: { type: "string", valueHint: "FILE", description: "The heavy set-up's tools, as a JSON list" },
    setups: { type: "string", valueHint: "light,heavy", description: "Which set-ups the wait is measured with" },
    kernels: {
      type: "string",
      valueHint: "DIR",
      description: "llama.cpp's source, to compile faster CPU kernels from",
    },
    out: { type: "string", valueHint: "DIR", description: "For results and transcripts; by default in the cache" },
  },
  async run({ args }) {
    const parts = choose("only", args.only, PARTS);
    const sides = choose("sides", args.sides, SIDES);
    const groups = choose("groups", args.groups, Object.keys(GROUPS));
    const given = await setupsFrom(args.skills, args.tools);
    const names = choose("setups", args.setups, Object.keys(given));
    const setups = Object.fromEntries(Object.entries(given).filter(([name]) => names.includes(name)));
    if (!/^[1-9]\d*$/.test(args.seeds)) throw new Error(`--seeds takes a number from 1 up, not "${args.seeds}".`);
    const cache = resolve(args.cache);
    const out = resolve(args.out ?? join(cache, "runs", new Date().toISOString().replaceAll(":", "-")));
    mkdirSync(out, { recursive: true });
    if (readdirSync(out).length > 0) throw new Error(`${out} is not empty, and two runs' transcripts would mix.`);

    const engine: Engine = {
      program: await llamaProgram(cache, "llama-server"),
      model: await getModel(cache, args.model),
      kernels: args.kernels && (await buildKernels(cache, args.kernels)),
    };
    const print = (text: string): void => {
      console.log(text);
      appendFileSync(join(out, "results.md"), `${text}\n`);
    };
    console.error(`Results and transcripts go to ${out}`);
    print(heading(engine));
    if (parts.includes("wait")) for await (const line of waitPart(engine, sides, setups, out)) print(line);
    if (parts.includes("tasks"))
      for await (const line of tasksPart(engine, sides, groups, Number(args.seeds), out)) print(line);
  },
});

// The exit handlers stop the server and remove the sandboxes.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));
await runMain(command);
