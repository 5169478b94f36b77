import type { Pool } from 'pg';

/** Set on a pool once `prismaDriver` keeps its Prisma callers apart. A global symbol, for a second copy of hookonce. */
const KNOWS_PRISMA = Symbol.for('hookonce.knows-prisma');

export const UNKNOWN_PRISMA: string =
  "A Prisma client is built on this pool, and Prisma sends different callers' operations together, so the pool cannot " +
  "tell which are the handler's. Write `db: prismaDriver(prisma)`, or keep `db` and call prismaDriver(prisma) once.";

export function notePrismaIsKnown(pool: Pool): void {
  Object.defineProperty(pool, KNOWS_PRISMA, { value: true });
}

/** Prisma 7's adapter shows only by its listener, which calls the option `onPoolError`. A minifier keeps that name. */
export function hasUnknownPrisma(pool: Pool): boolean {
  return (
    !(KNOWS_PRISMA in pool) &&
    pool.listeners('error').some((listener) => /options\b.*\.onPoolError/.test(String(listener)))
  );
}
