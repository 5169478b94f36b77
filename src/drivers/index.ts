export { drizzleDriver } from './drizzle/driver.ts';
export { knexDriver } from './knex/driver.ts';
export { kyselyDriver } from './kysely/driver.ts';
export { pgliteDriver } from './pglite/driver.ts';
export { postgresJsDriver } from './postgres-js/driver.ts';
export { prismaDriver } from './prisma/index.ts';
export { typeormDriver } from './typeorm/driver.ts';
