import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import { basename, join, resolve } from "node:path";

export const LLAMA_BUILD = "9222";
/** Of the formats tried, this one reads fastest on a CPU. */
const QUANTISATION = "Q4_0";
const MODEL_FILES = ["config.json", "tokenizer.json", "model.safetensors"];

export interface Model {
  name: string;
  file: string;
  /** For a converted model. A .gguf file brings its own template, and is taken to cover the window. */
  converted?: { template: string; trainedWindow: number };
}

async function run(command: string[]): Promise<void> {
  const [program = ""] = command;
  if (!Bun.which(program)) throw new Error(`${program} is needed, and was not found.`);
  console.error(`Running ${basename(program)} ...`);
  const child = Bun.spawn(command, { stdout: "ignore", stderr: "pipe" });
  const errors = await new Response(child.stderr).text();
  if ((await child.exited) !== 0) throw new Error(`${command.join(" ")} failed:\n${errors.slice(-2000)}`);
}

async function condaProgram(prefix: string, spec: string, name: string): Promise<string> {
  const program = join(prefix, "bin", name);
  if (!existsSync(program)) await run(["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", spec]);
  return program;
}

export function llamaProgram(cache: string, name: string): Promise<string> {
  return condaProgram(join(cache, "llama"), `llama.cpp=${LLAMA_BUILD}`, name);
}

/** An interrupted step must not leave a file that the next run would trust. */
async function makeOnce(file: string, make: (draft: string) => Promise<void>): Promise<void> {
  if (existsSync(file)) return;
  await make(`${file}.part`);
  renameSync(`${file}.part`, file);
}

export async function getModel(cache: string, id: string): Promise<Model> {
  if (id.endsWith(".gguf")) {
    if (!existsSync(id)) throw new Error(`There is no file ${id}.`);
    return { name: basename(id, ".gguf"), file: resolve(id) };
  }
  if (!/^\w[\w.-]*\/\w[\w.-]*$/.test(id)) throw new Error(`--model takes OWNER/NAME or a .gguf file, not "${id}".`);
  const folder = join(cache, "models", id);
  const file = join(folder, `${QUANTISATION}.gguf`);
  mkdirSync(folder, { recursive: true });
  await makeOnce(file, async (quantised) => {
    for (const name of MODEL_FILES) {
      const url = `https://huggingface.co/${id}/resolve/main/${name}`;
      await makeOnce(join(folder, name), (draft) => run(["curl", "-fsSL", "-o", draft, url]));
    }
    const python = await condaProgram(join(cache, "convert"), "gguf", "python");
    const whole = join(folder, "F16.gguf");
    await run([python, join(import.meta.dir, "convert.py"), folder, whole]);
    await run([await llamaProgram(cache, "llama-quantize"), whole, quantised, QUANTISATION]);
    rmSync(whole);
  });
  const config: { max_position_embeddings: number } = await Bun.file(join(folder, "config.json")).json();
  return {
    name: `${basename(id)}-${QUANTISATION}`,
    file,
    converted: { template: join(import.meta.dir, "smollm2.jinja"), trainedWindow: config.max_position_embeddings },
  };
}

/**
 * conda-forge's x86 build uses nothing newer than SSE3. This compiles the arithmetic alone for this CPU, on Linux, from
 * a llama.cpp source tree of about the same build, and returns the library to preload.
 */
export async function buildKernels(cache: string, source: string): Promise<string> {
  const build = join(cache, "kernels");
  const options = ["CMAKE_BUILD_TYPE=Release", "GGML_NATIVE=ON", "LLAMA_BUILD_COMMON=OFF", "LLAMA_BUILD_TESTS=OFF"];
  await run(["cmake", "-S", source, "-B", build, ...options.map((option) => `-D${option}`)]);
  await run(["cmake", "--build", build, "--target", "ggml-cpu", "-j", String(availableParallelism())]);
  const library = join(cache, "libggml-cpu.so");
  // Writing over the library in place would crash another run's server.
  await Bun.write(`${library}.part`, Bun.file(join(build, "bin", "libggml-cpu.so")));
  renameSync(`${library}.part`, library);
  return library;
}
