import { invalidOption } from '../common/check.ts';
import type { Driver } from './driver.ts';
import { describe, isDriver, isPool } from './libraries.ts';
import { pgDriver } from './pg/driver.ts';

/** The driver for the `db` option. Anything else is named, with the line to write instead. */
export function driverOf(db: unknown): Driver<unknown> {
  if (isPool(db)) return pgDriver(db);
  if (isDriver(db)) return db as Driver<unknown>;
  const expected = 'a pool, as in `new pg.Pool(…)`, or a driver, such as `drizzleDriver(db)` or `pgliteDriver(pglite)`';
  throw invalidOption('createConsumer', `"db" must be ${expected}, but it is ${describe(db)}.`);
}
