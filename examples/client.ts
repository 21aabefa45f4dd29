// Stores and recalls over HTTP, with types generated from the service's OpenAPI document.
// With PGMEMORY_SERVICE and PGMEMORY_KEY set: npm install && npm run client
import createClient from "openapi-fetch";
import type { paths } from "./generated/api.js";

const memory = createClient<paths>({
  baseUrl: process.env.PGMEMORY_SERVICE,
  headers: { Authorization: `Bearer ${process.env.PGMEMORY_KEY}`, "X-User-Id": "ana" },
});

function checked<T>({ data, error }: { data?: T; error?: { detail: string } }): T {
  if (data === undefined) throw new Error(error?.detail);
  return data;
}

checked(
  await memory.POST("/v1/threads/{thread_id}/messages", {
    params: { path: { thread_id: "dinner" } },
    body: { messages: [{ id: "m1", content: "Book a table with no peanuts" }] },
  }),
);
checked(await memory.POST("/v1/facts", { body: { content: "Is allergic to peanuts", key: "allergy" } }));
console.log(checked(await memory.POST("/v1/recall", { body: { query: "Can I eat peanuts?" } })).text);
