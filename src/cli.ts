#!/usr/bin/env -S sh -c 'f=$(realpath "$0"); exec bun --cwd=/ --no-env-file --config=/dev/null --no-install "${f%/*}/launcher/enter.ts" "$PWD" "$f" "$@"'
// enter.ts says why Bun must not start in the user's folder.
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
