#!/usr/bin/env -S sh -c 'exec bun --no-env-file --config=/dev/null --no-install "$0" -- "$@"'
// The flags keep Bun from running the current folder's bunfig.toml preload and loading its .env. Bun drops a `--`
// that follows the script, so the line gives it one to drop, and the user's own survives.
import { defineCommand } from "citty";
import { description, version } from "../package.json";
import { dispatch } from "./commands/dispatch.ts";
import { exitWith } from "./terminal/exit.ts";

const root = defineCommand({
  meta: { name: "strata-pi", version, description },
  default: "launch",
  subCommands: {
    launch: () => import("./commands/launch.ts").then((module) => module.default),
    doctor: () => import("./commands/doctor.ts").then((module) => module.default),
    models: () => import("./commands/models.ts").then((module) => module.default),
    bench: () => import("./commands/bench.ts").then((module) => module.default),
  },
});

await exitWith(() => dispatch(root, process.argv.slice(2)));
