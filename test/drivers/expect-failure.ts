import { expect } from 'vitest';
import { invoicePaid } from '../support/stripe.ts';

/** Delivers an event, and expects a stored failure with `message` and nothing else. */
export async function expectFailure(app, message, event = invoicePaid()) {
  expect(await app.deliver(event)).toMatchObject({ status: 500, text: '{"error":"handler_failed"}' });
  expect(await app.balance()).toBe(0);
  expect(await app.messages()).toEqual([]);
  const errors = [{ message: expect.stringMatching(message) }];
  expect(await app.record(event)).toMatchObject({ status: 'pending', attempts: 1, payload: event, errors });
}
