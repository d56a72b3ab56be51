import { levelOf } from "../../config/thinking.ts";
import { withStrataFields } from "../../context/request.ts";
import { inDialect } from "../../server/dialect.ts";
import { strataCommand } from "../commands/strata.ts";
import { toPiModel } from "../models.ts";
import { notify } from "../notify.ts";
import { isSummaryRequest } from "../pi/internals.ts";
import { PROVIDER } from "../runtime.ts";
import type { ServerSession } from "../server-session.ts";
import type { Omp, OmpContext } from "./api.ts";

/** OMP's own client sends the requests, so this adds Strata's fields but not our handling of faults. */
export function registerProvider(omp: Omp, server: ServerSession): void {
  const { strata: config } = server.runtime.config;
  server.onChange = () => {
    const models = server.models.map((model) => toPiModel(model, config));
    if (models.length > 0)
      omp.registerProvider(PROVIDER, {
        baseUrl: config.baseUrl,
        apiKey: config.apiKey ?? "none",
        api: "openai-completions",
        models,
      });
  };
  server.onChange();

  omp.on("session_compact", () => {
    server.fields.drop = true;
  });
  omp.on("before_provider_request", ({ payload }, ctx) => {
    if (ctx.model?.provider !== PROVIDER || !server.model(payload.model)) return undefined;
    const kind = isSummaryRequest(payload) ? "summary" : payload.tools?.length ? "main" : "side";
    server.fields.id = ctx.sessionManager.getSessionId();
    const request = withStrataFields(payload, kind, levelOf(omp.getThinkingLevel()), config, server.fields);
    server.record(kind, request);
    return inDialect(request, server.can);
  });
  omp.registerCommand(
    "strata",
    strataCommand<OmpContext>(server, async (_id, note, ctx) => notify(ctx, note)),
  );
}
