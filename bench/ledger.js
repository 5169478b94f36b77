// Each side has a schema of its own, with the same accounts.
import { CUSTOMERS } from './deliveries.js';

export class Ledger {
  #db;
  #schema;
  #receipts;
  #owed = new Map();
  #total = 0;
  payments = 0;

  /** `receipts` is the table in which the side queues them. */
  constructor(db, schema, receipts) {
    this.#db = db;
    this.#schema = schema;
    this.#receipts = receipts;
  }

  async create() {
    const schema = this.#schema;
    await this.#db.query(`
      CREATE SCHEMA ${schema};
      CREATE TABLE ${schema}.accounts (customer text PRIMARY KEY, balance bigint NOT NULL DEFAULT 0);
      CREATE TABLE ${schema}.receipts (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, payload jsonb NOT NULL,
        created_at timestamptz NOT NULL DEFAULT now(), sent_at timestamptz);
      CREATE TABLE ${schema}.processed_webhooks (
        id text PRIMARY KEY, status text NOT NULL, reply text, created_at timestamptz NOT NULL DEFAULT now());
      INSERT INTO ${schema}.accounts SELECT 'cus_' || n FROM generate_series(0, ${CUSTOMERS - 1}) AS n;
      ANALYZE ${schema}.accounts`);
  }

  expect(payments) {
    for (const { customer, amount } of payments) {
      this.#owed.set(customer, (this.#owed.get(customer) ?? 0) + amount);
      this.#total += amount;
    }
    this.payments += payments.length;
  }

  async isPaidUp() {
    const { rows } = await this.#db.query(`SELECT sum(balance) FROM ${this.#schema}.accounts`);
    return Number(rows[0].sum) >= this.#total;
  }

  /** Throws unless each payment was credited once, to its own account, and has one receipt. */
  async check() {
    const { rows: accounts } = await this.#db.query(`SELECT customer, balance FROM ${this.#schema}.accounts`);
    const wrong = accounts.filter(({ customer, balance }) => Number(balance) !== (this.#owed.get(customer) ?? 0));
    if (wrong.length > 0) throw new Error(`${this.#schema}: ${wrong.length} accounts have the wrong balance.`);
    const { rows } = await this.#db.query(`
      SELECT count(payload)::int AS queued, count(DISTINCT payload::text)::int AS different
      FROM ${this.#schema}.${this.#receipts}`);
    const [{ queued, different }] = rows;
    if (queued === this.payments && different === this.payments) return;
    throw new Error(
      `${this.#schema}: ${this.payments} payments have ${queued} receipts, ${different} of them different.`,
    );
  }
}
