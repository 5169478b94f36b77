import { Inject, Injectable, type OnApplicationBootstrap, type OnApplicationShutdown } from '@nestjs/common';
import { InjectDataSource } from '@nestjs/typeorm';
import { createConsumer, type Message, RetryLater } from 'hookonce';
import { typeormDriver } from 'hookonce/drivers';
import { stripe } from 'hookonce/providers';
import type Stripe from 'stripe';
import type { DataSource } from 'typeorm';
import { Billing } from './billing.js';

@Injectable()
export class Webhooks implements OnApplicationBootstrap, OnApplicationShutdown {
  readonly hooks;

  constructor(@InjectDataSource() dataSource: DataSource, @Inject(Billing) billing: Billing) {
    this.hooks = createConsumer({
      db: typeormDriver(dataSource),
      sources: { stripe: stripe<Stripe.Event>({ secret: process.env.STRIPE_WEBHOOK_SECRET }) },
      outbox: {
        // Call your mail service here, and give it idempotencyKey so that it can drop a repeat.
        async receipt({ payload, idempotencyKey }: Message<{ invoice: string }>) {
          console.log('Receipt:', payload.invoice, idempotencyKey);
        },
      },
    });

    this.hooks.on('stripe', 'invoice.paid', async ({ event, outbox }) => {
      const { id, customer, amount_paid } = event.payload.data.object;
      const isCredited = await billing.credit(String(customer), amount_paid);
      if (!isCredited) throw new RetryLater('the account does not exist yet');
      outbox.add('receipt', { invoice: id });
    });
  }

  async onApplicationBootstrap() {
    await this.hooks.migrate();
    await this.hooks.start();
  }

  onApplicationShutdown() {
    return this.hooks.stop();
  }
}
