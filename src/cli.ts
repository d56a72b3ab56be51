import { defineCommand } from "citty";
import { description, version } from "../package.json";
import { dispatch } from "./commands/dispatch.ts";
import { exitWith } from "./terminal/exit.ts";

const root = defineCommand({
  meta: { name: "strata-pi", version, description },
  subCommands: {
    launch: () => import("./commands/launch.ts").then((module) => module.default),
    doctor: () => import("./commands/doctor.ts").then((module) => module.default),
    models: () => import("./commands/models.ts").then((module) => module.default),
    bench: () => import("./commands/bench.ts").then((module) => module.default),
  },
});

await exitWith(() => dispatch(root, process.argv.slice(2)));
