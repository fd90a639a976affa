// Sends an empty request to each method that the package exports, and prints its status.
import { ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";
import * as causecast from "causecast";

const transport = createGrpcTransport({ baseUrl: `http://${process.argv[2]}` });
const options = { headers: { authorization: `Bearer ${process.env.CAUSECAST_TOKEN}` } };

async function* once() {
  yield {};
}

for (const service of Object.values(causecast)) {
  if (!("kind" in service && service.kind === "service") || service === causecast.Operations) continue;
  const client: any = createClient(service, transport);
  for (const method of service.methods) {
    let status = 0;
    try {
      const request = method.methodKind === "client_streaming" ? once() : {};
      const reply = await client[method.localName](request, options);
      if (method.methodKind === "server_streaming") for await (const _ of reply);
    } catch (error) {
      status = ConnectError.from(error).code;
    }
    console.log(`${service.typeName}.${method.name}`, status);
  }
}
