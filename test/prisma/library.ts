import { PrismaPg } from '@prisma/adapter-pg';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { prismaDriver } from '../../src/drivers/index.ts';
import { PG_OPTIONS as options, UPPER_CASE } from '../drivers/library-suite.ts';
import { PrismaClient } from './generated/client.ts';

const spoilAnswers = { query: { $allOperations: ({ args, query }) => query(args).then(() => 'spoiled by a plugin') } };

const LEVELS = { 'read committed': 'ReadCommitted', 'repeatable read': 'RepeatableRead', serializable: 'Serializable' };

/** `pool` is a pg.Pool, or the settings from which the adapter makes its own. */
export function clientOn(pool, { unusual, schema, extension = unusual && spoilAnswers } = {}) {
  const client = new PrismaClient({
    adapter: new PrismaPg(pool, { schema }),
    ...(unusual && { transactionOptions: { isolationLevel: 'Serializable' } }),
  });
  onTestFinished(() => client.$disconnect());
  return extension ? client.$extends(extension).$extends({ name: 'another' }) : client;
}

/** From this folder's copy of pg, since the adapter knows a pool by its class. */
export function newPool(settings) {
  const pool = new pg.Pool(settings);
  onTestFinished(() => pool.end());
  return pool;
}

const settingsOf = ({ url, max, unusual }) => ({ connectionString: url, max, ...(unusual && { options }) });

const shared = {
  build: (tx, text) => tx.$executeRawUnsafe(text),
  nest: (tx, work) => tx.$transaction(work),
  own: (client, work, isolation = 'read committed') => client.$transaction(work, { isolationLevel: LEVELS[isolation] }),
  savepoints: true,
  refusesEndedOwn: true,
  learnsOfLossLate: true,
  ...UPPER_CASE,
};

/** In the shape that test/drivers/library-suite.ts describes. */
export const prisma = {
  ...shared,
  open: (given) => clientOn(settingsOf(given), given),
  driver: (client, connections) => prismaDriver(client, { connections }),
  cannotHangUp: true,
};

/** The same, with an adapter that was given the application's pool. */
export const prismaOnPool = {
  ...shared,
  open: (given) => clientOn(newPool(settingsOf(given)), given),
  driver: (client) => prismaDriver(client),
  learnsOfLossLate: false,
};
