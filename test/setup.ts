import { afterAll, afterEach } from "bun:test";
import { rmSync } from "node:fs";
import fc from "fast-check";
import { closeWorlds, SCRATCH } from "./world.ts";

fc.configureGlobal({ seed: 20270104, numRuns: 100 });
afterEach(closeWorlds);
afterAll(() => rmSync(SCRATCH, { recursive: true, force: true }));
