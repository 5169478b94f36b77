import { defaultBackend, pgBackend } from '../../support/backends.ts';
import { drizzle1Pg, drizzlePg } from '../drizzle-libraries.ts';
import { knexPg, kysely, typeorm } from '../libraries.ts';
import { libraryBackend } from '../library-suite.ts';
import { postgresJs3, postgresJs4 } from '../postgres-js-libraries.ts';
import { readOnlyConformance } from '../read-only.ts';

readOnlyConformance({
  pg: { ...defaultBackend, connect: (max, url) => pgBackend({}, url).connect(max) },
  'Drizzle 0.45': libraryBackend(drizzlePg),
  'Drizzle 1': libraryBackend(drizzle1Pg),
  Kysely: libraryBackend(kysely),
  Knex: libraryBackend(knexPg),
  TypeORM: libraryBackend(typeorm),
  'postgres.js 3': libraryBackend(postgresJs3),
  'postgres.js 4': libraryBackend(postgresJs4),
});
