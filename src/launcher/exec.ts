import { supervise } from "../../bin/start.cjs";

/** Replaces this process where the system can, so that no launcher stays in memory beside pi. */
export async function become(command: string[], env: NodeJS.ProcessEnv): Promise<number> {
  if (process.platform !== "win32") process.execve?.(command[0] as string, command, env);
  // Only Bun's spawn runs a `.cmd` file, which is what npm makes of a user's own pi.
  if (!/\.(?:cmd|bat)$/i.test(command[0] ?? "")) return supervise(command, env);
  process.on("SIGINT", () => {});
  return Bun.spawn(command, { env, stdio: ["inherit", "inherit", "inherit"] }).exited;
}
