import { existsSync, openSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import type { Model } from "./install.ts";

export const WINDOW = 16_384;
const START_MS = 300_000;
const TICKS_A_SECOND = 100;

export interface Engine {
  program: string;
  model: Model;
  kernels: string | undefined;
}

export interface Server extends AsyncDisposable {
  origin: string;
  /** Other work on the machine disturbs this less than wall time. NaN where there is no /proc. */
  cpuSeconds(): number;
}

function freePort(): number {
  const listener = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  const { port } = listener;
  listener.stop(true);
  return port;
}

function modelFlags({ name, file, converted }: Model, fillsWindow: boolean): string[] {
  const flags = ["--model", file, "--alias", name];
  if (!converted) return flags;
  const { template, trainedWindow } = converted;
  // The server caps a slot at the length that the model's file states.
  flags.push("--chat-template-file", template, "--override-kv", `llama.context_length=int:${WINDOW}`);
  // Stretched positions make a model worse on short prompts.
  if (!fillsWindow || trainedWindow >= WINDOW) return flags;
  const scale = String(WINDOW / trainedWindow);
  return [...flags, "--rope-scaling", "yarn", "--rope-scale", scale, "--yarn-orig-ctx", String(trainedWindow)];
}

function cpuSecondsOf(pid: number): number {
  const file = `/proc/${pid}/stat`;
  if (!existsSync(file)) return Number.NaN;
  const [user, system] = readFileSync(file, "utf8").split(" ").slice(13);
  return (Number(user) + Number(system)) / TICKS_A_SECOND;
}

/** A llama-server with one slot and an empty cache, on a free loopback port. */
export async function startServer(engine: Engine, log: string, options: { fillsWindow: boolean }): Promise<Server> {
  const port = freePort();
  const command = [
    ...["nice", "-n", "19", engine.program, ...modelFlags(engine.model, options.fillsWindow)],
    ...["--host", "127.0.0.1", "--port", String(port), "--ctx-size", String(WINDOW), "--parallel", "1", "--jinja"],
    // Progress is reported, and a cancel noticed, once a batch.
    ...["--batch-size", "512", "--flash-attn", "on", "--threads", String(availableParallelism())],
  ];
  const output = openSync(log, "w");
  // Threads that spin while they wait would count as CPU time, and crawl when the machine has other work.
  const env = { ...process.env, OMP_WAIT_POLICY: "passive", ...(engine.kernels && { LD_PRELOAD: engine.kernels }) };
  const child = Bun.spawn(command, { env, stdout: output, stderr: output });
  const stop = (): void => child.kill("SIGKILL");
  process.once("exit", stop);

  const origin = `http://127.0.0.1:${port}`;
  const deadline = Date.now() + START_MS;
  while (!(await fetch(`${origin}/health`).catch(() => undefined))?.ok) {
    if (child.exitCode !== null || child.signalCode || Date.now() > deadline)
      throw new Error(`llama-server did not start. See ${log}.`);
    await Bun.sleep(250);
  }
  return {
    origin,
    cpuSeconds: () => cpuSecondsOf(child.pid),
    async [Symbol.asyncDispose]() {
      process.off("exit", stop);
      stop();
      await child.exited;
    },
  };
}
