// A worker in Node, with only the pg package: PGMEMORY_URL=postgresql://... node worker.js NAMESPACE
import pg from "pg";
import { setTimeout as sleep } from "node:timers/promises";

const namespace = process.argv[2];
const db = new pg.Client({ connectionString: process.env.PGMEMORY_URL });
await db.connect();
console.log("ready");

for (;;) {
  // Outside a transaction, so that the attempt counts whatever happens next.
  const [task] = (await db.query("SELECT * FROM pgmemory.claim($1, 'booker')", [namespace])).rows;
  if (!task) {
    await sleep(100);
    continue;
  }
  try {
    await sleep(1000); // the work. If it can outlast the lease, call pgmemory.extend now and then
    await db.query("BEGIN");
    await db.query(
      `SELECT pgmemory.add_message($1, $2, 'assistant', $3, sent_from => 'node', send_to => '{planner}', metadata => $4)`,
      [namespace, task.thread_id, `Done: ${task.content}`, { task: task.content }],
    );
    const [{ ack }] = (await db.query("SELECT pgmemory.ack($1, $2)", [namespace, task.receipt])).rows;
    await db.query(ack ? "COMMIT" : "ROLLBACK"); // so that each task is reported exactly once
  } catch (error) {
    await db.query("ROLLBACK");
    await db.query("SELECT pgmemory.fail($1, $2, $3)", [namespace, task.receipt, String(error)]);
  }
}
