import type { ChatRequest } from "../server/wire.ts";
import { chat } from "./chat.ts";
import { Engine, type SimulatorOptions } from "./engine.ts";
import { healthOf, metricsOf, modelsOf, plainModelsOf, propsOf, statusOf } from "./listings.ts";
import { errorResponse, refuseAccess } from "./refusals.ts";

export interface Simulator {
  baseUrl: string;
  engine: Engine;
  stop(): Promise<void>;
}

type Listings = Record<string, (engine: Engine) => object>;

const APP: Listings = { "/v1/models": plainModelsOf };
const LLAMA: Listings = { ...APP, "/props": propsOf, "/health": () => ({ status: "ok" }) };
const STRATA: Listings = {
  "/health": healthOf,
  "/api/health": healthOf,
  "/v1/status": statusOf,
  "/v1/models": modelsOf,
  "/models": modelsOf,
  "/metrics": metricsOf,
};

async function changeLoad(engine: Engine, action: "load" | "unload", name: unknown): Promise<Response> {
  const variant = engine.variantNamed(name);
  if (name && !variant && name !== engine.model) return errorResponse(404, "model not found");
  if (engine.inFlight > 0) return errorResponse(409, "a request is running or queued");
  if (action === "load") {
    await engine.inTurn(() => engine.load(variant));
    return Response.json({ ...statusOf(engine), status: "loaded" });
  }
  if (variant && variant !== engine.active) return errorResponse(404, "that model is not the loaded one");
  const status = engine.state === "loaded" ? "unloaded" : "not loaded";
  engine.state = "unloaded";
  engine.forget();
  return Response.json({ ...statusOf(engine), status });
}

async function route(engine: Engine, request: Request): Promise<Response> {
  const { flavor, savesSlots } = engine.options;
  const { pathname, searchParams } = new URL(request.url);
  const path = pathname.replace(/\/$/, "");
  const refused = refuseAccess(engine, request, path);
  if (refused) return refused;
  const listing = request.method === "GET" && (flavor === "llama.cpp" ? LLAMA : flavor ? APP : STRATA)[path];
  if (listing) return Response.json(listing(engine));
  if (path === "/slots/0" && !flavor) {
    if (!savesSlots) return errorResponse(501, "slot_save_path is not set");
    return engine.slot(searchParams.get("action")) ? Response.json({}) : errorResponse(400, "no such file");
  }
  const action = /^\/v1\/(load|unload|chat\/completions)$/.exec(path)?.[1];
  if (request.method !== "POST" || !action || (flavor && action.endsWith("load")))
    return errorResponse(404, "not found");

  const body = (await request.json().catch(() => undefined)) as ChatRequest | undefined;
  if (!body || typeof body !== "object" || Array.isArray(body)) return errorResponse(400, "send a JSON object");
  if (action !== "load" && action !== "unload") return chat(engine, body, request.signal);
  if (!request.headers.get("content-type")?.startsWith("application/json"))
    return errorResponse(415, "send application/json");
  return changeLoad(engine, action, body.model);
}

/** A stand-in Strata on a free loopback port. It runs no model: `respond` writes the replies. */
export function startSimulator(options: SimulatorOptions = {}): Simulator {
  const engine = new Engine(options);
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    fetch: (request) => route(engine, request),
  });
  return { baseUrl: `http://127.0.0.1:${server.port}/v1`, engine, stop: () => server.stop(true) };
}
