// The same verification and work in a transaction, with no deduplication.
import { credit, queueReceipt, verifying } from './work.js';

export function start({ pool, schema }) {
  const handle = verifying(async (event) => {
    const client = await pool.connect();
    try {
      await client.query('BEGIN');
      await credit(client, schema, event.data.object);
      await queueReceipt(client, schema, event.data.object);
      await client.query('COMMIT');
      return '{"status":"completed"}';
    } catch (error) {
      await client.query('ROLLBACK');
      throw error;
    } finally {
      client.release();
    }
  });
  return { handle };
}
