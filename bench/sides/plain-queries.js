// No webhook: each request makes queries on the pool, as the rest of an application does.
import { CUSTOMERS, newPayment, signatureOf } from '../deliveries.js';

/** So many that HTTP is a small part of the work. */
export const QUERIES = 20;
const HANDLERS = 200;

export async function start({ pool, schema, hasHookonce }) {
  if (hasHookonce) await runHandlers(pool, schema);
  const sql = `SELECT balance FROM ${schema}.accounts WHERE customer = $1`;
  let count = 0;
  async function handle(request, response) {
    request.resume();
    for (let query = 0; query < QUERIES; query++) await pool.query(sql, [`cus_${count++ % CUSTOMERS}`]);
    response.end('{}');
  }
  return { handle };
}

/** Node starts to track async contexts at the first handler, and from then on every promise in the process pays. */
async function runHandlers(pool, schema) {
  // Imported here, so that the rival's process never loads hookonce.
  const { consumerOn } = await import('./hookonce.js');
  const hooks = consumerOn(pool, schema);
  hooks.on('stripe', '*', async () => {
    await pool.query(`UPDATE ${schema}.accounts SET balance = balance WHERE customer = 'cus_0'`);
  });
  await hooks.migrate();
  for (let handler = 0; handler < HANDLERS; handler++) {
    const { body } = newPayment('invoice.paid');
    const headers = { 'Content-Type': 'application/json', 'Stripe-Signature': signatureOf(body) };
    const reply = await hooks.handle('stripe', new Request('http://localhost/', { method: 'POST', headers, body }));
    if ((await reply.json()).status !== 'completed') throw new Error(`A handler did not run: ${reply.status}`);
  }
}
