import type { Pool } from 'pg';
import { hasMethods, invalidOption } from '../common/check.ts';
import type { Driver } from '../drivers/driver.ts';
import { driverOf } from '../drivers/driver-of.ts';
import { isPool } from '../drivers/libraries.ts';
import { pgDriver } from '../drivers/pg/driver.ts';
import { answer, callbackIn, POOL_METHODS, PoolUsedError, poolPrototypes } from './pool-calls.ts';
import { redirectInstances } from './redirect/instances.ts';
import { isPglite } from './redirect/pglite.ts';
import { SAME_LIBRARY, type Throwaway } from './redirect/throwaway.ts';
import type { Sandbox } from './sandbox.ts';

export interface IsolateParts {
  readonly sandbox: Sandbox;
  readonly PgPool: typeof Pool;
  /** The pool of the throwaway database. */
  readonly pool: Pool;
  /** The driver of the application's consumer. */
  readonly real: Driver<unknown>;
  /** Makes the test's `db`, on the throwaway database. */
  makeDb(): unknown;
}

const WHERE = 'createTestConsumer';

const OTHER_POOL =
  "That pool cannot join the event's transaction and may lead to real data, so a test consumer refuses it. " +
  'Use the pool or ORM that createConsumer was given, or mock the code that uses this one.';

const ONE_CONNECTION =
  "A handler needed a second connection, as for outsideTransaction, but PGlite's only one holds the event's " +
  'transaction. Pass "databaseUrl" to createTestConsumer to test this handler.';

const WHICH_DATABASE = 'SELECT current_database() || extract(epoch FROM pg_postmaster_start_time())::text AS id';

const OTHER_DATABASE =
  '"driver" leads to a database that is not the test\'s. Make it on the pool that it is given, or pass "databaseUrl" ' +
  'and make it on pool.options.connectionString.';

const CLOSED = 'A query came from a handler after its test consumer was closed, and was refused. Await it in the test.';

/**
 * Leaves the sandbox only the throwaway database: the application's own pool or ORM leads there, and any other pg pool
 * is refused. Resolves to the driver for the copies of the consumer.
 */
export async function isolate(parts: IsolateParts): Promise<Driver<unknown>> {
  const { sandbox, pool, real } = parts;
  pgDriver(pool);
  keepCallbacksInSandbox(parts);
  const { driver, isOnPg } = await refusingOtherPools(parts, () => sandbox.run(() => connectDriver(parts)));

  const refuse: Throwaway['refuse'] = (what, fix) =>
    sandbox.refuse(new Error(`${what} cannot be sent to the test's database, so it was refused. ${fix}`));
  async function connect() {
    if (!isOnPg) throw refuse("A query on your application's database", SAME_LIBRARY);
    if (pool.ending) throw new Error(CLOSED);
    return pool.connect();
  }
  const to = { sandbox, instances: driver.instances(), isOnPg, connect, refuse };
  // A seam joins whatever the running handler's driver counts as its own.
  const joined = [...(await redirectInstances(real.instances(), to)), ...(isOnPg ? [pool] : [])];
  return {
    connections: connectionsFor(parts, driver),
    instances: () => [...driver.instances(), ...joined],
    transaction: (work, abort, isolation) => driver.transaction(work, abort, isolation),
  };
}

function connectionsFor({ real, pool }: IsolateParts, driver: Driver<unknown>): number {
  if (real.instances().some(isPglite)) return 1;
  // Two still make one transaction at a time. With one, `outsideTransaction` would tell the user to enlarge the pool.
  return hasOneConnection(pool) ? 2 : driver.connections;
}

/** Makes the test's driver, and opens a transaction to see where it leads and what kind of connection it has. */
async function connectDriver({
  real,
  pool,
  makeDb,
}: IsolateParts): Promise<{ driver: Driver<unknown>; isOnPg: boolean }> {
  const driver = driverOf(await makeDb());
  if (driver.instances().some((instance) => real.instances().includes(instance))) {
    throw invalidOption(WHERE, '"driver" must make a new pool or ORM instance, on the pool that it is given.');
  }
  const [connection, [database]] = await driver.transaction(
    async (open) => [open.connection, await open.run([{ text: WHICH_DATABASE, values: [] }], false)] as const,
    new AbortController(),
    'read committed',
  );
  const { rows } = await pool.query<{ id: string }>(WHICH_DATABASE);
  // A PGlite that the test has made is a throwaway too.
  if (database !== rows[0]?.id && !driver.instances().some(isPglite)) throw invalidOption(WHERE, OTHER_DATABASE);
  return { driver, isOnPg: hasMethods(Object(connection).client, 'query', 'escapeLiteral') };
}

/** The pools that `setUp` uses are the test's own. Only that shows the pool which an ORM hides. */
async function refusingOtherPools<T>({ sandbox, PgPool, pool, real }: IsolateParts, setUp: () => Promise<T>) {
  const realPools = real.instances().filter(isPool);
  const allowed = new Set([pool, ...realPools]);
  let isSetUp = false;

  for (const prototype of poolPrototypes(PgPool, realPools)) {
    for (const method of POOL_METHODS) {
      sandbox.replace(prototype, method, (used, args, proceed) => {
        const refuse = (error: Error) => answer(Promise.reject(sandbox.refuse(error)), callbackIn(args));
        if (!isSetUp) allowed.add(used);
        if (!allowed.has(used)) return refuse(new PoolUsedError(method, args, OTHER_POOL));
        // A connect that has joined never comes this far.
        const wouldWait = used === pool && method === 'connect' && hasOneConnection(pool) && sandbox.isInHandler;
        return wouldWait ? refuse(new Error(ONE_CONNECTION)) : proceed(args);
      });
    }
  }
  const result = await setUp();
  isSetUp = true;
  return result;
}

/** pg calls back in the context of its socket, from where a query on the application's pool would be a real one. */
function keepCallbacksInSandbox({ sandbox, pool }: IsolateParts): void {
  const seen = new WeakSet<object>();
  pool.on('acquire', ({ connection }) => {
    if (!seen.has(connection)) sandbox.contain(connection, 'emit');
    seen.add(connection);
  });
}

function hasOneConnection(pool: Pool): boolean {
  return pool.options.max === 1;
}
