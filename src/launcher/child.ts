import { MODEL_VARIABLE, PARENT_VARIABLE, type Parent } from "../hosts/runtime.ts";
import { exitWith } from "../terminal/exit.ts";
import { launch } from "./launch.ts";

// The entry of a child pi: it launches again as its parent did, with the child's own arguments.
await exitWith(() => {
  const { cwd, flags = {}, trusted }: Parent = JSON.parse(process.env[PARENT_VARIABLE] ?? "");
  return launch(
    { cwd, flags: { ...flags, model: process.env[MODEL_VARIABLE] }, env: process.env, piArgs: process.argv.slice(2) },
    { trusted },
  );
});
