// The usual hand-written idempotent handler. It keeps no payload.
import { credit, queueReceipt, verifying } from './work.js';

const UNIQUE_VIOLATION = '23505';
const REPLY = '{"status":"completed"}';

export function start({ pool, schema }) {
  const table = `${schema}.processed_webhooks`;
  const handle = verifying(async (event) => {
    const client = await pool.connect();
    try {
      await client.query('BEGIN');
      await client.query(`INSERT INTO ${table} (id, status) VALUES ($1, 'processing')`, [event.id]);
      await credit(client, schema, event.data.object);
      await queueReceipt(client, schema, event.data.object);
      await client.query(`UPDATE ${table} SET status = 'completed', reply = $2 WHERE id = $1`, [event.id, REPLY]);
      await client.query('COMMIT');
      return REPLY;
    } catch (error) {
      await client.query('ROLLBACK');
      if (error.code !== UNIQUE_VIOLATION) throw error;
      return (await client.query(`SELECT reply FROM ${table} WHERE id = $1`, [event.id])).rows[0].reply;
    } finally {
      client.release();
    }
  });
  return { handle };
}
