// @ts-check
import { pool } from './db.js';

/**
 * @param {string} customer
 * @returns {Promise<{ email: string } | undefined>}
 */
export async function findAccount(customer) {
  const { rows } = await pool.query('SELECT email FROM accounts WHERE customer_id = $1', [customer]);
  return rows[0];
}
