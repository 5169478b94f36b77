// @ts-check
import { pool } from './db.js';

/** @typedef {'credit' | 'refund' | 'refund_failed'} Kind */

/**
 * @param {string} customer
 * @param {Kind} kind
 * @param {string} reference
 * @param {number} cents Negative for a debit.
 */
export async function addEntry(customer, kind, reference, cents) {
  await pool.query('INSERT INTO ledger (customer_id, kind, reference, cents) VALUES ($1, $2, $3, $4)', [
    customer,
    kind,
    reference,
    cents,
  ]);
}

/**
 * @param {Kind} kind
 * @param {string} reference
 */
export async function hasEntry(kind, reference) {
  const { rows } = await pool.query('SELECT FROM ledger WHERE kind = $1 AND reference = $2', [kind, reference]);
  return rows.length > 0;
}

/**
 * Lets a refund find the credit that it undoes.
 * @param {string | undefined} paymentIntent
 * @param {string | undefined} reference
 */
export async function notePayment(paymentIntent, reference) {
  if (!paymentIntent) return;
  await pool.query('INSERT INTO payments (payment_intent, reference) VALUES ($1, $2) ON CONFLICT DO NOTHING', [
    paymentIntent,
    reference,
  ]);
}

/**
 * The customer who was credited for a payment.
 * @param {string | undefined} paymentIntent
 * @returns {Promise<string | undefined>}
 */
export async function whoPaid(paymentIntent) {
  const { rows } = await pool.query(
    "SELECT customer_id FROM payments JOIN ledger USING (reference) WHERE payment_intent = $1 AND kind = 'credit'",
    [paymentIntent],
  );
  return rows[0]?.customer_id;
}
