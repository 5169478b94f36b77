import { invalidOption } from '../../common/check.ts';
import { untilAborted } from '../../common/deadline.ts';
import { ignore } from '../../common/errors.ts';
import type { Driver, DriverTransaction, Statement } from '../driver.ts';
import { isPool } from '../libraries.ts';
import { ASSUMED_CONNECTIONS } from '../orm-transaction.ts';
import { pgDriver } from '../pg/driver.ts';
import { LIBRARY } from '../prisma/client.ts';
import { scopeCallbacks } from '../seams.ts';
import { type Client, checkRuntime, type PoolDriver, type Queryable, type Tx } from './client.ts';
import { queryableFinder } from './find-pool.ts';
import { joinPoolDriver } from './join.ts';
import { txMaker } from './make-tx.ts';

const NO_DATABASE = 'this client has no database. Give it `url` or `pg`, or call `db.connect(…)` first.';
const NO_POOL = 'this client is on a single pg.Client, on which transactions would mix. Give it `url` or a pg.Pool.';

/** The pg driver holds the event's transaction, on Prisma's pool. */
export function prisma8Driver(db: Client, connections: number | undefined): Driver<Tx> {
  const runtime = db.runtime();
  checkRuntime(db, runtime);
  scopeCallbacks(LIBRARY, db, 'transaction');
  const settings = settingsOf(db);
  let findQueryable: (() => Queryable | undefined) | undefined;
  let joined: PoolDriver | undefined;

  /** Looks each time until the pool is found, since `db.connect` may name the database later. */
  function poolDriver(): PoolDriver | undefined {
    const found = joined ?? (findQueryable?.() as PoolDriver | undefined);
    if (joined || !isPool(found?.pool)) return joined;
    pgDriver(found.pool, LIBRARY.where);
    joinPoolDriver(found);
    joined = found;
    return joined;
  }

  const ready = Promise.all([txMaker(db, runtime), queryableFinder(db, runtime)]).then(([makeTx, finder]) => {
    findQueryable = finder;
    poolDriver();
    return makeTx;
  });
  // The first transaction reports a failure here.
  ready.catch(ignore);

  return {
    get connections() {
      return connections ?? (joined ? pgDriver(joined.pool).connections : ASSUMED_CONNECTIONS);
    },
    instances() {
      const pool = poolDriver()?.pool;
      return pool ? [db, pool] : [db];
    },
    async transaction(work, abort, isolation) {
      const makeTx = await ready;
      const driver = poolDriver();
      if (!driver) throw invalidOption(LIBRARY.where, findQueryable?.() ? NO_POOL : NO_DATABASE);
      // Prisma does this once, and every query waits for it. So it must not join an event, nor wait for its connection.
      await untilAborted(runtime.ensureSignatureChecked(), abort.signal);
      return pgDriver(driver.pool).transaction(
        ({ connection, run }) =>
          work({
            connection,
            run: startingWith(settings, run),
            setUpAgain: () => run(settings, false),
            guardTx: (session) => makeTx(driver, session),
          }),
        abort,
        isolation,
      );
    },
  };
}

/** The event's connection may be one that Prisma has not set up. */
function settingsOf(db: Client): Statement[] {
  const entries = Object.entries(db.stack.target.sessionSettings ?? {});
  return entries.map((values) => ({ text: 'SELECT set_config($1, $2, true)', values }));
}

/** Sends `opening` along with the first statements. */
function startingWith(opening: readonly Statement[], run: DriverTransaction<Tx>['run']): typeof run {
  const unsent = [...opening];
  return async (statements, last) => {
    const before = unsent.splice(0);
    return (await run([...before, ...statements], last)).slice(before.length);
  };
}
