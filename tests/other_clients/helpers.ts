// Uses each helper as a nightly job would, and prints what it saw as JSON.
import { readFileSync } from "node:fs";
import * as causecast from "causecast";

const [address, file] = process.argv.slice(2);
const cc = causecast.connect(`http://${address}`);
const name = "models/fed";
const failure = (work: Promise<unknown>) =>
  work.then(
    () => "none",
    (error) => causecast.reasonOf(error) ?? error.message,
  );

const train = async (table: causecast.Table, outcome: string) => {
  const source = { events: (await cc.upload(table)).name };
  const options = { outcome, treatments: {} };
  const job = cc.forecasts.trainForecaster({ modelId: "fed", source, options });
  return cc.wait(job, causecast.ForecasterSchema);
};
const model = await train(readFileSync(file), "unrest");
const rows = [{ date: "2022-08-31", location: "district-01", event_type: "unrest", count: 2 }];
const append = () => cc.forecasts.appendEvents({ name, rows, batchId: "night" });

console.log(
  JSON.stringify({
    version: model.source?.version,
    appends: causecast.plain([await append(), await append()]),
    uploaded: causecast.plain(await cc.upload([...rows, { count: 3n }])).rows,
    long: causecast.plain(await cc.upload(Buffer.from("a\n" + "1\n".repeat(3e6)))).rows,
    paths: await causecast.readRows(cc.forecasts.samplePaths({ name, n: 1000 })),
    failedJob: await failure(train(file, "absent")),
    failedCall: await failure(cc.models.getModel({ name: "models/absent" })),
    noFile: await failure(cc.upload("absent.csv")),
    stored: (await cc.datasets.listDatasets({})).datasets.length,
  }),
);
