// A worker in Node, with no package: PGMEMORY_SERVICE=http://... PGMEMORY_KEY=... node worker.js SPACE
// With no space, and a key that was made with --shared, it takes the tasks that have no owner.
import { setTimeout as sleep } from "node:timers/promises";

const headers = {
  Authorization: `Bearer ${process.env.PGMEMORY_KEY}`,
  "Content-Type": "application/json",
  ...(process.argv[2] && { "X-Space-Id": Buffer.from(process.argv[2]).toString("latin1") }),
};

async function post(path, body) {
  const reply = await fetch(`${process.env.PGMEMORY_SERVICE}/v1/${path}`, { method: "POST", headers, body: JSON.stringify(body) });
  if (!reply.ok) throw new Error((await reply.json()).detail);
  return reply.status === 204 ? null : reply.json();
}

console.log("ready");
for (;;) {
  const { message: task, receipt } = await post("queues/booker/claim", { wait: 20 });
  if (!task) continue;
  const renewing = setInterval(() => post("queues/booker/extend", { receipt }).catch(console.error), 5000);
  try {
    await sleep(1000); // the work
    // With an id that comes from the task's, a second attempt reports nothing twice.
    const report = { id: `done-${task.id}`, role: "assistant", content: `Done: ${task.content}`, sent_from: "node", send_to: "planner", metadata: { task: task.content } };
    await post(`threads/${encodeURIComponent(task.thread_id)}/messages`, { messages: [report] });
    await post("queues/booker/ack", { receipt });
  } catch (error) {
    await post("queues/booker/fail", { receipt, error: String(error) }).catch(console.error);
  } finally {
    clearInterval(renewing);
  }
}
