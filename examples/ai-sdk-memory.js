// Memory for any model of the Vercel AI SDK: streamText({ model: withMemory(model, { user, thread }), messages })
import { wrapLanguageModel } from "ai";

export function withMemory(model, { user, thread, service = process.env.PGMEMORY_SERVICE, key = process.env.PGMEMORY_KEY }) {
  async function post(path, body) {
    const reply = await fetch(`${service}/v1/${path}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${key}`, "X-User-Id": Buffer.from(user).toString("latin1"), "Content-Type": "application/json" },
      body: JSON.stringify(body, function (name, value) { return this[name] instanceof Uint8Array ? Buffer.from(this[name]).toString("base64") : value; }),
    });
    if (!reply.ok) throw new Error((await reply.json()).detail);
    return reply.json();
  }
  // The service recognises what it has, withdraws a regenerated reply, and does not store its own block.
  const record = (messages) => post(`threads/${encodeURIComponent(thread)}/record`, { messages: messages.filter(({ role }) => role !== "system") });
  const recordReply = (prompt, content, { inputTokens, outputTokens }) =>
    record([...prompt, { role: "assistant", content, model: model.modelId, usage: { input_tokens: inputTokens.total ?? 0, output_tokens: outputTokens.total ?? 0 } }]);

  return wrapLanguageModel({ model, middleware: {
    specificationVersion: "v4",
    async transformParams({ params }) {
      await record(params.prompt);
      const { text } = await post("recall", { query: params.prompt });
      // Just before the request, so that the provider's cache keeps the history.
      const at = params.prompt.findLastIndex(({ role }) => role === "user");
      return text ? { ...params, prompt: params.prompt.toSpliced(at, 0, { role: "user", content: [{ type: "text", text }] }) } : params;
    },
    async wrapGenerate({ doGenerate, params }) {
      const result = await doGenerate();
      await recordReply(params.prompt, result.content, result.usage);
      return result;
    },
    async wrapStream({ doStream, params }) {
      const result = await doStream(), content = [];
      return { ...result, stream: result.stream.pipeThrough(new TransformStream({ async transform(part, out) {
        if (part.type === "text-start") content.push({ type: "text", text: "", id: part.id });
        if (part.type === "text-delta") content.findLast(({ id }) => id === part.id).text += part.delta;
        if (["tool-call", "tool-result", "file"].includes(part.type)) content.push(part);
        if (part.type === "finish") await recordReply(params.prompt, content, part.usage);
        out.enqueue(part);
      } })) };
    },
  } });
}
