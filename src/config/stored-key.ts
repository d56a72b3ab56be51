import { execSync } from "node:child_process";

/** A key as pi's auth.json may hold it: `!command`, or text with `$VAR`, `${VAR}`, `$$` and `$!`. */

const COMMAND_MS = 10_000;
const printed = new Map<string, string | undefined>();

function outputOf(command: string): string | undefined {
  try {
    return (
      execSync(command, { encoding: "utf8", timeout: COMMAND_MS, stdio: ["ignore", "pipe", "ignore"] }).trim() ||
      undefined
    );
  } catch {
    return undefined;
  }
}

/** Undefined when the command fails or a variable is unset. pi does not export its own; a test compares the two. */
export function resolveKey(stored: string, env: NodeJS.ProcessEnv): string | undefined {
  if (stored.startsWith("!")) {
    // A password manager may ask each time.
    if (!printed.has(stored)) printed.set(stored, outputOf(stored.slice(1)));
    return printed.get(stored);
  }
  let isWhole = true;
  const key = stored.replace(/\$(?:([$!])|\{([^}]*)\}|([A-Za-z_]\w*))/g, (whole, escaped, braced, bare) => {
    const name: string = braced ?? bare ?? "";
    if (!/^[A-Za-z_]\w*$/.test(name)) return escaped ?? whole;
    isWhole &&= Boolean(env[name]);
    return env[name] ?? "";
  });
  return isWhole ? key : undefined;
}
