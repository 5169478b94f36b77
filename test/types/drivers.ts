// Compiled against the built package, never run. Prisma's turn is in test/prisma/types.ts.
import { drizzle } from 'drizzle-orm/node-postgres';
import { integer, pgTable } from 'drizzle-orm/pg-core';
import { drizzle as drizzleOnPostgresJs } from 'drizzle-orm/postgres-js';
import { defineRelations } from 'drizzle1';
import { drizzle as drizzle1 } from 'drizzle1/node-postgres';
import { integer as integer1, pgTable as pgTable1 } from 'drizzle1/pg-core';
import { drizzle as drizzle1OnPostgresJs } from 'drizzle1/postgres-js';
import { createConsumer } from 'hookonce';
import { drizzleDriver, knexDriver, kyselyDriver, postgresJsDriver, typeormDriver } from 'hookonce/drivers';
import { stripe } from 'hookonce/providers';
import type { Knex } from 'knex';
import type { Kysely, Transaction } from 'kysely';
import type { Pool } from 'pg';
import type { Sql, TransactionSql } from 'postgres';
import type { Sql as Sql3, TransactionSql as TransactionSql3 } from 'postgres3';
import type { DataSource, EntityManager } from 'typeorm';
import { expectTypeOf } from 'vitest';

interface Tables {
  accounts: { id: number };
}

declare const pool: Pool;
declare const kysely: Kysely<Tables>;
declare const knex: Knex;
declare const dataSource: DataSource;
declare const sql: Sql<{ money: bigint }>;
declare const sql3: Sql3;
const sources = { stripe: stripe({ secret: '' }) };
const schema = { accounts: pgTable('accounts', { id: integer().primaryKey() }) };

const onPg = drizzle(pool, { schema });
createConsumer({ db: drizzleDriver(onPg), sources }).on('stripe', '*', async ({ tx }) => {
  expectTypeOf(tx).toEqualTypeOf<Parameters<Parameters<typeof onPg.transaction>[0]>[0]>();
  expectTypeOf(await tx.query.accounts.findMany()).toEqualTypeOf<{ id: number }[]>();
  // @ts-expect-error: no such table
  tx.query.invoices;
});

const onPostgresJs = drizzleOnPostgresJs('', { schema });
createConsumer({ db: drizzleDriver(onPostgresJs), sources }).on('stripe', '*', async ({ tx }) => {
  expectTypeOf(await tx.query.accounts.findMany()).toEqualTypeOf<{ id: number }[]>();
});

const relations = defineRelations({ accounts: pgTable1('accounts', { id: integer1().primaryKey() }) });

const version1OnPg = drizzle1({ client: pool, relations });
createConsumer({ db: drizzleDriver(version1OnPg), sources }).on('stripe', '*', async ({ tx }) => {
  expectTypeOf(tx).toEqualTypeOf<Parameters<Parameters<typeof version1OnPg.transaction>[0]>[0]>();
  expectTypeOf(await tx.query.accounts.findMany()).toEqualTypeOf<{ id: number }[]>();
  // @ts-expect-error: no such table
  tx.query.invoices;
});

const version1OnPostgresJs = drizzle1OnPostgresJs('', { relations });
createConsumer({ db: drizzleDriver(version1OnPostgresJs), sources }).on('stripe', '*', async ({ tx }) => {
  expectTypeOf(await tx.query.accounts.findMany()).toEqualTypeOf<{ id: number }[]>();
});

createConsumer({ db: kyselyDriver(kysely, { pool }), sources }).on('stripe', '*', ({ tx }) => {
  expectTypeOf(tx).toEqualTypeOf<Transaction<Tables>>();
});

createConsumer({ db: knexDriver(knex), sources }).on('stripe', '*', ({ tx }) => {
  expectTypeOf(tx).toEqualTypeOf<Knex.Transaction>();
});

createConsumer({ db: typeormDriver(dataSource), sources }).on('stripe', '*', ({ tx }) => {
  expectTypeOf(tx).toEqualTypeOf<EntityManager>();
});

createConsumer({ db: postgresJsDriver(sql), sources }).on('stripe', '*', ({ tx }) => {
  expectTypeOf(tx).toEqualTypeOf<TransactionSql<{ money: bigint }>>();
});

createConsumer({ db: postgresJsDriver(sql3), sources }).on('stripe', '*', ({ tx }) => {
  expectTypeOf(tx).toEqualTypeOf<TransactionSql3>();
});

// @ts-expect-error: it needs its driver
createConsumer({ db: kysely, sources });
// @ts-expect-error: a pool needs none
drizzleDriver(pool);
// @ts-expect-error: not this driver's library
typeormDriver(knex);
