// Uploads an event log, trains a forecaster, forecasts and asks what-if.
// Usage: npm run example -- URL EVENTS.csv OUTCOME TREATMENT
import { createReadStream } from "node:fs";
import { createClient, type Interceptor } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";
import { DatasetService, ForecastService, Operations } from "causecast";

const [baseUrl, file, outcome, treatment] = process.argv.slice(2);

const authorise: Interceptor = (next) => (request) => {
  const token = process.env.CAUSECAST_TOKEN;
  if (token) request.header.set("authorization", `Bearer ${token}`);
  return next(request);
};
const transport = createGrpcTransport({ baseUrl, interceptors: [authorise] });
const forecasts = createClient(ForecastService, transport);

async function* parts() {
  yield { part: { case: "header" as const, value: { temporary: true } } };
  for await (const chunk of createReadStream(file)) {
    yield { part: { case: "chunk" as const, value: chunk as Uint8Array } };
  }
}
const dataset = await createClient(DatasetService, transport).uploadDataset(parts());

let operation = await forecasts.trainForecaster({
  modelId: "from-typescript",
  source: { events: dataset.name },
  options: { outcome, treatments: { kinds: { [treatment]: "" } } },
});
while (!operation.done) {
  operation = await createClient(Operations, transport).waitOperation({ name: operation.name });
}
if (operation.result.case === "error") throw new Error(operation.result.value.message);

const name = "models/from-typescript";
for await (const { rows } of forecasts.forecast({ name })) {
  for (const row of rows) console.log("forecast", row.date, row.location, row.probability);
}
for await (const { warnings, rows } of forecasts.whatIf({ name, treatment })) {
  for (const warning of warnings) console.warn(warning.message);
  for (const row of rows) console.log("what-if", row.date, row.location, row.effect ?? "unsupported");
}
