// @ts-check
/** @import { OnceContext } from 'hookonce' */
/** @import { Email } from 'hookonce/email' */
/** @import { Kind } from './services/ledger.js' */
import { PermanentFailure, RetryLater } from 'hookonce';
import { findAccount } from './services/accounts.js';
import { addEntry } from './services/ledger.js';

/**
 * @typedef {OnceContext<unknown, { receipt: Email }>} Context What both a handler and `hooks.once` are given.
 *
 * @typedef {object} Entry
 * @property {Kind} kind
 * @property {string} reference
 * @property {string | undefined} customer
 * @property {number} cents Negative for a debit.
 * @property {string | null} currency
 */

const CURRENCY = 'usd';
const money = new Intl.NumberFormat('en-US', { style: 'currency', currency: CURRENCY });

const SUBJECTS = {
  credit: 'was added to your balance',
  refund: 'was refunded from your balance',
  refund_failed: 'is back in your balance: its refund did not go through',
};

/**
 * Adds an entry and queues its receipt. They commit together, or not at all.
 * @param {Context} context
 * @param {Entry} entry
 */
export async function addEntryWithReceipt({ outbox }, { kind, reference, customer, cents, currency }) {
  if (!customer) throw new PermanentFailure(`${reference} has no customer.`);
  if (currency !== CURRENCY) throw new PermanentFailure(`${reference} is in ${currency}, not ${CURRENCY}.`);

  const account = await findAccount(customer);
  // Stripe can be quicker than your sign-up. Returning here would record the payment as done.
  if (!account) throw new RetryLater(`${customer} has no account yet.`);

  await addEntry(customer, kind, reference, cents);
  if (cents === 0) return;
  const subject = `${money.format(Math.abs(cents) / 100)} ${SUBJECTS[kind]}`;
  outbox.add('receipt', { to: account.email, subject, text: `${subject}.\n\nReference: ${reference}` });
}
