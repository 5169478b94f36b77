// The application's own code, which has a pool and has never heard of hookonce.
import pg from 'pg';

export const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 6 });

/** As node-postgres's manual has it. */
export async function inTransaction(work) {
  const client = await pool.connect();
  try {
    await client.query('BEGIN');
    await work(client);
    await client.query('COMMIT');
  } catch (error) {
    await client.query('ROLLBACK');
    throw error;
  } finally {
    client.release();
  }
}

export function credit(db, { effect }, eventId) {
  return db.query('INSERT INTO effects VALUES ($1, $2)', [effect, eventId]);
}

/** Reads, then writes: right only if nothing else with its key runs in between. */
export async function count(db, object, eventId) {
  const { rows } = await db.query('SELECT value FROM counters WHERE name = $1', [object.counter]);
  await credit(db, object, eventId);
  const upsert = 'INSERT INTO counters VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2';
  await db.query(upsert, [object.counter, (rows[0]?.value ?? 0) + 1]);
}

export function mirror(db, { subscription }, eventId) {
  const upsert = 'INSERT INTO subscriptions VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET event_id = $2';
  return db.query(upsert, [subscription, eventId]);
}
