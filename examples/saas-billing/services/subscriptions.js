// @ts-check
import { pool } from './db.js';

/**
 * @param {object} subscription
 * @param {string} subscription.id
 * @param {string | undefined} subscription.customer
 * @param {string} subscription.status
 * @param {string | undefined} subscription.price
 * @param {number | undefined} subscription.periodEnd In Unix seconds.
 */
export async function saveSubscription({ id, customer, status, price, periodEnd }) {
  await pool.query(
    `INSERT INTO subscriptions (id, customer_id, status, price_id, period_end)
     VALUES ($1, $2, $3, $4, to_timestamp($5))
     ON CONFLICT (id) DO UPDATE
     SET status = excluded.status, price_id = excluded.price_id, period_end = excluded.period_end`,
    [id, customer, status, price, periodEnd],
  );
}
