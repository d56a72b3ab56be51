/** Runs a program to its end, passing signals on, and returns its exit code. */
export async function supervise(command: string[], env: NodeJS.ProcessEnv): Promise<number> {
  const child = Bun.spawn(command, { env, stdio: ["inherit", "inherit", "inherit"] });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill(signal));
  return child.exited;
}

/** Replaces this process, so that signals and the exit code are pi's own and no launcher is left to orphan it. */
export async function become(command: string[], env: NodeJS.ProcessEnv): Promise<number> {
  if (process.platform !== "win32") process.execve?.(command[0] as string, command, env);
  return supervise(command, env);
}
