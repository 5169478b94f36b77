// Enqueues each event under an id made from its own, and completes jobs in the transaction that does their work.
import { createHash } from 'node:crypto';
import { PgBoss } from 'pg-boss';
import { credit, queueReceipt, verifying } from '../sides/work.js';

const uuidOf = (id) => createHash('sha256').update(id).digest('hex').slice(0, 32);

export async function start({ connection, schema, batchSize, workers }) {
  const boss = new PgBoss({ ...connection, schema: `${schema}_queue` });
  await boss.on('error', console.error).start();
  await boss.createQueue('stripe');
  // The shortest interval that it allows, and no pause at all while there is a backlog.
  const polling = { pollingIntervalSeconds: 0.5, burstWhenBatchFull: true };
  await boss.work(
    'stripe',
    { transactional: true, batchSize, localConcurrency: workers, ...polling },
    async (jobs, tx) => {
      const db = { query: (sql, values) => tx.executeSql(sql, values) };
      // In one order, so that two batches cannot deadlock.
      const payments = jobs.map((job) => job.data.data.object).sort((a, b) => (a.customer < b.customer ? -1 : 1));
      for (const payment of payments) {
        await credit(db, schema, payment);
        await queueReceipt(db, schema, payment);
      }
    },
  );
  const handle = verifying(async (event) => {
    await boss.send('stripe', event, { id: uuidOf(event.id) });
    return '{"status":"pending"}';
  });
  return { handle };
}
