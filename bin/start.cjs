// The only code that runs on Node, and so the only JavaScript: it finds the Bun that was installed with us, and starts it.
const { statSync } = require("node:fs");
const { constants, devNull } = require("node:os");
const { join } = require("node:path");

const SOURCE = join(__dirname, "..", "src");
/** Until the `bun` package's install script has run, its program is a short placeholder. */
const SMALLEST_BUN_BYTES = 2 ** 20;

/**
 * Bun's arguments for running `script` in `folder`, obeying none of that folder's files. See `launcher/enter.ts`.
 * @type {(script: string, folder: string) => string[]}
 */
const bunArguments = (script, folder) => [
  `--cwd=${SOURCE}`,
  "--no-env-file",
  "--no-install",
  `--config=${devNull}`,
  join(SOURCE, "launcher", "enter.ts"),
  folder,
  script,
];

/** @returns {string | undefined} */
function findBun() {
  const manifest = require.resolve("bun/package.json");
  const builds = Object.keys(require(manifest).optionalDependencies).sort();
  const folders = builds.flatMap((name) => [join(manifest, "../..", name), join(manifest, "../node_modules", name)]);
  const name = process.platform === "win32" ? "bun.exe" : "bun";
  return [join(manifest, "../bin/bun.exe"), ...folders.map((folder) => join(folder, "bin", name))].find(
    (file) => (statSync(file, { throwIfNoEntry: false })?.size ?? 0) > SMALLEST_BUN_BYTES,
  );
}

/**
 * Runs a program to its end, passing signals on, and returns its exit code.
 * @type {(command: string[], env: NodeJS.ProcessEnv) => Promise<number>}
 */
const supervise = ([program = "", ...args], env) =>
  new Promise((resolve, reject) => {
    const child = require("node:child_process").spawn(program, args, {
      env: { ...env, STRATA_PI_SUPERVISOR: String(process.pid) },
      stdio: "inherit",
    });
    // On Windows the console gives Ctrl+C to the child too, and passing it on would be a hard kill.
    for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"]))
      process.on(signal, () => process.platform === "win32" || child.kill(signal));
    child.on("error", reject);
    child.on("exit", (code, signal) => resolve(code ?? 128 + constants.signals[signal ?? "SIGKILL"]));
  });

/** @param {string} script In `src`. */
async function start(script) {
  try {
    const bun = findBun();
    if (!bun) throw new Error("it was not installed for this system");
    const command = [bun, ...bunArguments(join(SOURCE, script), process.cwd()), ...process.argv.slice(2)];
    const node = process.versions.bun ? {} : { STRATA_PI_NODE: process.execPath };
    process.exitCode = await supervise(command, { ...process.env, ...node });
  } catch (error) {
    const { message, syscall } = /** @type {NodeJS.ErrnoException} */ (error);
    const fault =
      syscall === "uv_cwd"
        ? "The current folder no longer exists. Move to another."
        : `Bun cannot be started (${message.split("\n")[0]}). Install strata-pi again, with its optional dependencies.`;
    console.error(fault);
    process.exitCode = 1;
  }
}

module.exports = { bunArguments, start, supervise };
