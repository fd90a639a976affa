// Uploads an event log, trains a forecaster, forecasts and asks what-if.
// Usage: npm run example -- URL EVENTS.csv OUTCOME TREATMENT
import { connect, ForecasterSchema, readRows } from "causecast";

const [url, file, outcome, treatment] = process.argv.slice(2);
const cc = connect(url);

const events = await cc.upload(file, { temporary: true });
const training = cc.forecasts.trainForecaster({
  modelId: "from-typescript",
  source: { events: events.name },
  options: { outcome, treatments: { kinds: { [treatment]: "" } } },
});
const name = (await cc.wait(training, ForecasterSchema)).source?.model;

const forecast = await readRows(cc.forecasts.forecast({ name }));
for (const row of forecast.rows) console.log("forecast", row.date, row.location, row.probability);

const { warnings, rows } = await readRows(cc.forecasts.whatIf({ name, treatment }));
for (const warning of warnings) console.warn(warning.message);
for (const row of rows) console.log("what-if", row.date, row.location, row.effect ?? "unsupported");
