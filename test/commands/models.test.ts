import { expect, test } from "bun:test";
import { MODEL, VARIANTS, world } from "../world.ts";

test("models lists, loads by variant or id, and unloads", async () => {
  const it = world({ fork: true, variants: VARIANTS, loadMs: 100 });
  const loaded = async () => JSON.parse((await it.run(["models", "--json"])).stdout).filter((model) => model.loaded);
  expect((await it.run(["models"])).stdout).toMatch(/flash-q3 │ q3 +│ 32,768 │ no +│ no/);
  expect((await it.run(["models", "load", "q3"])).stderr).toMatch(/Loading q3… 0 s[\s\S]*Loaded q3 in/);
  expect(await loaded()).toEqual([{ id: "flash-q3", variant: "q3", window: 32768, images: false, loaded: true }]);
  await it.run(["models", "load", "flash-q2"]);
  expect(await loaded()).toMatchObject([{ variant: "q2" }]);
  expect((await it.run(["models", "unload"])).code).toBe(0);
  expect(await loaded()).toEqual([]);
});

test("an unknown name, a busy server and a server without variants are each said plainly", async () => {
  const [fork, upstream] = [world({ fork: true, variants: VARIANTS }), world()];
  const failure = (text) => ({ code: 1, stderr: expect.stringContaining(text) });
  expect(await fork.run(["models", "load", "q9"])).toMatchObject(failure("q2 (flash-q2), q3 (flash-q3)"));
  fork.engine.inFlight = 1;
  expect(await fork.run(["models", "load", "q3"])).toMatchObject(failure("Strata is busy"));
  expect(await upstream.run(["models", "load", "q3"])).toMatchObject(failure(`no variants; it serves only: ${MODEL}`));
});
