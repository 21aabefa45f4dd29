// Drives the example with the SDK's mock model, and prints each prompt that the model got. Run it in examples/.
import { generateText, simulateReadableStream, stepCountIs, streamText, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { z } from "zod";
import { withMemory } from "./ai-sdk-memory.js";

const usage = { inputTokens: { total: 10 }, outputTokens: { total: 2 } };
const text = (words) => ({ type: "text", text: words });
const call = { type: "tool-call", toolCallId: "c1", toolName: "book", input: '{"guests":2}' };
const replies = [[text("Let me book."), call], [text("Booked.")], [text("Try the satay.")], [text("Try the soup.")], [text("Enjoy.")]];
const prompts = [];

function next({ prompt }) {
  prompts.push(prompt);
  const content = replies.shift();
  return { content, usage, finishReason: { unified: content.includes(call) ? "tool-calls" : "stop" }, warnings: [] };
}
const streamed = (part) =>
  part.type === "text"
    ? [{ type: "text-start", id: "0" }, ...part.text.split(/(?= )/).map((delta) => ({ type: "text-delta", id: "0", delta })), { type: "text-end", id: "0" }]
    : [part];
const mock = new MockLanguageModelV4({
  doGenerate: async (params) => next(params),
  doStream: async (params) => {
    const { content, finishReason } = next(params);
    return { stream: simulateReadableStream({ chunks: [...content.flatMap(streamed), { type: "finish", finishReason, usage }] }) };
  },
});

const tools = { book: tool({ inputSchema: z.object({ guests: z.number(), seats: z.string().default("inside") }), execute: async () => ({ table: 4 }) }) };
const options = { model: withMemory(mock, { user: "Añá", thread: "dinner/1" }), instructions: "Be brief.", tools, stopWhen: stepCountIs(3) };
const messages = [{ role: "user", content: [text("Book a table"), { type: "file", mediaType: "image/png", data: new Uint8Array([137, 80, 78, 71]) }] }];
// These are only the last step's, so the tool step is not sent again.
messages.push(...(await streamText({ ...options, messages }).response).messages, { role: "user", content: "What shall I eat?" });
await streamText({ ...options, messages }).text;
messages.push(...(await generateText({ ...options, messages })).response.messages, { role: "user", content: "Thanks" });
await streamText({ ...options, messages }).text;
console.log(JSON.stringify(prompts));
