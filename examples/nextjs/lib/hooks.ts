import { PrismaPg } from '@prisma/adapter-pg';
import { createConsumer, type Message, RetryLater } from 'hookonce';
import { prismaDriver } from 'hookonce/drivers';
import { stripe } from 'hookonce/providers';
import type Stripe from 'stripe';
import { PrismaClient } from '../generated/client';

// A serverless host runs many instances, so each takes few connections. DATABASE_URL should name a pooler.
const connections = 1;
const adapter = new PrismaPg({
  connectionString: process.env.DATABASE_URL,
  max: connections,
  connectionTimeoutMillis: 5000,
});
const prisma = new PrismaClient({ adapter });

export const hooks = createConsumer({
  db: prismaDriver(prisma, { connections }),
  sources: { stripe: stripe<Stripe.Event>({ secret: process.env.STRIPE_WEBHOOK_SECRET }) },
  timeoutMs: 10_000,
  outbox: {
    // Call your mail service here, and give it idempotencyKey so that it can drop a repeat.
    async receipt({ payload, idempotencyKey }: Message<{ invoice: string }>) {
      console.log('Receipt:', payload.invoice, idempotencyKey);
    },
  },
});

hooks.on('stripe', 'invoice.paid', async ({ event, outbox }) => {
  const invoice = event.payload.data.object;
  const { count } = await prisma.account.updateMany({
    where: { customerId: String(invoice.customer) },
    data: { balance: { increment: invoice.amount_paid } },
  });
  if (!count) throw new RetryLater('the account does not exist yet');
  outbox.add('receipt', { invoice: invoice.id });
});
