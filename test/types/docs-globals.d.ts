// What the examples in the docs take for granted.
import type { Express } from 'express';
import type { Consumer } from 'hookonce';
import type { Pool, PoolClient } from 'pg';
import type Stripe from 'stripe';

type ShapeOf<Event> = Event extends { type: string } ? { type: Event['type']; payload: Event } : never;

declare global {
  const app: Express;
  const pool: Pool;
  const hooks: Consumer<{ stripe: ShapeOf<Stripe.Event> }, PoolClient, { reminder: { invoice: string } }>;
  function sendReceipt(invoice: string, idempotencyKey: string): Promise<void>;
}
