// Compiled against the built package, never run.
import postgres from '@prisma/orm-postgres/runtime';
import { expectTypeOf } from 'vitest';
import { prismaDriver } from '../../dist/drivers/index.js';
import { createConsumer } from '../../dist/index.js';
import { stripe } from '../../dist/providers/index.js';
import { contract } from './contract.ts';

const db = postgres({ contract, url: '' });
const sources = { stripe: stripe({ secret: '' }) };

createConsumer({ db: prismaDriver(db, { connections: 10 }), sources }).on('stripe', '*', async ({ tx }) => {
  expectTypeOf(tx).not.toBeAny();
  expectTypeOf(tx).toEqualTypeOf<Parameters<Parameters<typeof db.transaction>[0]>[0]>();
  expectTypeOf((await tx.orm.public.Account.first())?.balance).toEqualTypeOf<number | undefined>();
  // @ts-expect-error: no such model
  tx.orm.public.Invoice;
  // @ts-expect-error: not on a transaction
  tx.close;
});
