import { expect, spyOn, test } from "bun:test";
import { directFetch } from "../../src/server/transport.ts";
import { watchServer } from "../../src/server/watchdog.ts";
import { serve, until, world } from "../world.ts";

test("a request carries no idle limit, on Bun's fetch or on the undici that pi installs", async () => {
  const address = serve(() => new Response("ok"));
  const dispatched = [];
  const key = Symbol.for("undici.globalDispatcher.2");
  const before = globalThis[key];
  globalThis[key] = { dispatch: (options) => dispatched.push(options) };
  using fetching = spyOn(Bun, "fetch");
  await directFetch(100)(address).finally(() => Object.assign(globalThis, { [key]: before }));
  const [, init] = fetching.mock.calls[0];
  init.dispatcher.dispatch({ bodyTimeout: 300_000 });
  expect([init.timeout, dispatched]).toEqual([false, [{ headersTimeout: 0, bodyTimeout: 0 }]]);
});

test("the watchdog waits while the server answers, even with refusals, and gives up once it has gone", async () => {
  let checks = 0;
  const refusing = serve(() => new Response(String(checks++), { status: 500 }));
  const dying = world();
  const lost = [];
  const watchdogs = [`${refusing}/v1`, dying.baseUrl].map((baseUrl) =>
    watchServer({ baseUrl }, "/health", ({ message }) => lost.push(message), 10),
  );
  await until(() => checks > 12);
  expect(lost).toEqual([]);
  await dying.stop();
  await until(() => lost.length > 0);
  for (const watchdog of watchdogs) watchdog.stop();
  expect(lost).toEqual([expect.stringContaining(`Cannot reach Strata at ${dying.baseUrl}`)]);
});
