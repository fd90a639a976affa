// The generated client, with helpers to connect, upload, wait and read rows.
import { createReadStream } from "node:fs";
import type { DescMessage, DescService, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { anyUnpack } from "@bufbuild/protobuf/wkt";
import { type Client, ConnectError, createClient, type Interceptor } from "@connectrpc/connect";
import { createGrpcTransport, type GrpcTransportOptions } from "@connectrpc/connect-node";
import { type Dataset, ErrorInfoSchema, type Operation, services } from "./generated/index.js";
import type { UploadHeaderSchema } from "./generated/index.js";

export * from "./generated/index.js";

const CHUNK_BYTES = 2 ** 20;

/** A file's path, its bytes, a stream of them, or rows. */
export type Table = string | Uint8Array | AsyncIterable<Uint8Array> | Record<string, unknown>[];

/** A message as ordinary data, which JSON.stringify accepts. */
export type Plain<T> = T extends bigint
  ? number
  : T extends Uint8Array
    ? T
    : T extends (infer Item)[]
      ? Plain<Item>[]
      : T extends object
        ? { [K in keyof T as Exclude<K, "$typeName" | "$unknown">]: Plain<T[K]> }
        : T;

type Clients = { [K in keyof typeof services]: Client<(typeof services)[K]> };

export type Causecast = Clients & {
  /** Stores a table. Its `name` goes wherever a request takes one. */
  upload(table: Table, header?: MessageInitShape<typeof UploadHeaderSchema>): Promise<Dataset>;
  /** A job's result, which must be of this schema. If the job fails, its error is thrown. */
  wait<S extends DescMessage>(
    job: Operation | Promise<Operation>,
    schema: S,
  ): Promise<Plain<MessageShape<S>>>;
};

/** A client for each service, such as `forecasts`. The token is by default CAUSECAST_TOKEN. */
export function connect(
  baseUrl: string,
  options: Partial<GrpcTransportOptions> & { token?: string } = {},
): Causecast {
  const { token = process.env.CAUSECAST_TOKEN, interceptors = [], ...rest } = options;
  const authorise: Interceptor = (next) => (request) => {
    if (token) request.header.set("authorization", `Bearer ${token}`);
    return next(request);
  };
  const transport = createGrpcTransport({
    ...rest,
    baseUrl,
    interceptors: [authorise, ...interceptors],
  });
  const entries = Object.entries<DescService>(services);
  const clients = Object.fromEntries(
    entries.map(([name, service]) => [name, createClient(service, transport)]),
  ) as Clients;

  return {
    ...clients,
    async upload(table, header = {}) {
      async function* parts() {
        yield { part: { case: "header" as const, value: header } };
        for await (const bytes of bytesOf(table)) {
          for (let at = 0; at < bytes.length; at += CHUNK_BYTES) {
            yield { part: { case: "chunk" as const, value: bytes.subarray(at, at + CHUNK_BYTES) } };
          }
        }
      }
      return clients.datasets.uploadDataset(parts());
    },
    async wait(job, schema) {
      let { name, done, result } = await job;
      while (!done) ({ done, result } = await clients.operations.waitOperation({ name }));
      if (result.case === "error") {
        const error = new ConnectError(result.value.message, result.value.code);
        error.details = result.value.details.map(({ typeUrl, value }) => ({
          type: typeUrl.slice(typeUrl.lastIndexOf("/") + 1),
          value,
        }));
        throw error;
      }
      const response = result.value && anyUnpack(result.value, schema);
      if (!response) throw new TypeError(`${name} did not end with a ${schema.typeName}.`);
      return plain(response);
    },
  };
}

/** A streamed answer whole: its first message, with the rows of them all, as plain data. */
export async function readRows<T extends { rows: unknown[] }>(
  stream: AsyncIterable<T>,
): Promise<Plain<T>> {
  const parts: T[] = [];
  for await (const part of stream) parts.push(part);
  // Only a caller that asks for Arrow gets rows in `data`.
  return plain({ ...parts[0], data: undefined, rows: parts.flatMap((part) => part.rows) });
}

/** Counts are 64-bit in the contract, and so arrive as BigInt. Here they become numbers. */
export function plain<T>(value: T): Plain<T>;
export function plain(value: unknown): unknown {
  if (typeof value === "bigint") return Number(value);
  if (Array.isArray(value)) return value.map(plain);
  if (typeof value !== "object" || value === null || value instanceof Uint8Array) return value;
  const fields = Object.entries(value).filter(([name]) => !/^\$(typeName|unknown)$/.test(name));
  return Object.fromEntries(fields.map(([name, field]) => [name, plain(field)]));
}

/** A failure's stable reason, such as MODEL_NOT_FOUND. */
export function reasonOf(error: unknown): string | undefined {
  return ConnectError.from(error).findDetails(ErrorInfoSchema)[0]?.reason;
}

function bytesOf(table: Table): Iterable<Uint8Array> | AsyncIterable<Uint8Array> {
  if (typeof table === "string") return createReadStream(table, { highWaterMark: CHUNK_BYTES });
  if (table instanceof Uint8Array) return [table];
  if (!Array.isArray(table)) return table;
  const exact = (_: string, cell: unknown) => (typeof cell === "bigint" ? String(cell) : cell);
  return [new TextEncoder().encode(JSON.stringify(table, exact))];
}
