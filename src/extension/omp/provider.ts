import { levelOf } from "../../config/thinking.ts";
import { inDialect } from "../../server/dialect.ts";
import { strataCommand } from "../provider/command.ts";
import { isSummaryRequest, withStrataFields } from "../provider/fields.ts";
import { Link } from "../provider/link.ts";
import { toPiModel } from "../provider/models.ts";
import { PROVIDER, type Run } from "../run.ts";
import { say } from "../voice.ts";
import type { Omp, OmpContext } from "./api.ts";

/** OMP's own client sends the requests, so this adds Strata's fields but not our handling of faults. */
export function registerProvider(omp: Omp, run: Run): void {
  const link = new Link(run);
  const { strata: config } = run.config;
  link.onChange = () => {
    const models = run.server?.models.map((model) => toPiModel(model, config));
    if (models)
      omp.registerProvider(PROVIDER, {
        baseUrl: config.baseUrl,
        apiKey: config.apiKey ?? "none",
        api: "openai-completions",
        models,
      });
  };
  link.onChange();

  omp.on("session_compact", () => {
    link.session.drop = true;
  });
  omp.on("before_provider_request", ({ payload }, ctx) => {
    if (ctx.model?.provider !== PROVIDER || !link.model(payload.model)) return undefined;
    const kind = isSummaryRequest(payload) ? "summary" : payload.tools?.length ? "main" : "side";
    link.session.id = ctx.sessionManager.getSessionId();
    const request = withStrataFields(payload, kind, levelOf(omp.getThinkingLevel()), config, link.session);
    link.record(kind, request);
    return inDialect(request, link.can);
  });
  omp.registerCommand(
    "strata",
    strataCommand<OmpContext>(link, async (_id, note, ctx) => say(ctx, note)),
  );
}
