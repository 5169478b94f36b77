import type { Pool } from 'pg';
import { aWholeNumber, checkOptions, hasMethods, invalidOption } from '../../common/check.ts';
import { inEmptyContext } from '../../guard/context.ts';
import type { Driver } from '../driver.ts';
import { checkLibrary, isPool } from '../libraries.ts';
import { withClient } from '../pg/connect.ts';
import { pgDriver } from '../pg/driver.ts';
import { withReservedClient } from '../pg/join-pool.ts';
import { runInOrmTransactionOn } from '../pg/orm-transaction.ts';
import { checkShape, scopeCallbacks } from '../seams.ts';
import { type Instance, wrapKyselyTx } from './wrap-tx.ts';

interface Kysely<Tx> {
  transaction(): { execute<T>(work: (trx: Tx) => Promise<T>): Promise<T> };
}

export interface KyselyOptions {
  /** The pool that you gave to `PostgresDialect`. Kysely hides it, and its queries join through it. */
  readonly pool: Pool;
  /** How many of its connections hookonce counts on. Default: all. */
  readonly connections?: number;
}

const LIBRARY = { where: 'kyselyDriver', versions: 'Kysely 0.28' };
const THE_POOL = 'the pg.Pool that you gave to PostgresDialect, as in `kyselyDriver(db, { pool })`';

/** Runs hookonce on Kysely. `tx` is a `Transaction<DB>`, with your plugins. */
export function kyselyDriver<Tx>(db: Kysely<Tx>, options: KyselyOptions): Driver<Tx> {
  checkLibrary('kyselyDriver', db);
  const kysely = db as unknown as Instance;
  const plain = kysely.withoutPlugins();
  if (!plain.deleteFrom('t').where('c', '=', 0).compile().sql.includes('$1')) {
    throw invalidOption('kyselyDriver', 'this Kysely instance is not for PostgreSQL. Use `PostgresDialect`.');
  }
  checkOptions('kyselyDriver', options ?? {}, {
    pool: { test: isPool, expected: THE_POOL, required: true },
    connections: aWholeNumber(1),
  });
  const executor = hasMethods(kysely, 'getExecutor') && kysely.getExecutor();
  checkShape(
    LIBRARY,
    hasMethods(executor, 'provideConnection', 'withConnectionProvider'),
    'an executor of a known shape',
  );
  scopeCallbacks(LIBRARY, Object.getPrototypeOf(plain.transaction()), 'execute');
  const { pool } = options;
  const { connections, instances } = pgDriver(pool, LIBRARY.where);

  return {
    connections: options.connections ?? connections,
    instances,
    transaction: (work, abort, isolation) =>
      withClient(pool, abort, (client) =>
        runInOrmTransactionOn(client, work, abort, (body) =>
          withReservedClient(pool, client, (isTaken) =>
            plain
              .transaction()
              .setIsolationLevel(isolation)
              .execute(async (trx) => {
                if (!isTaken()) throw invalidOption('kyselyDriver', `"pool" must be ${THE_POOL}, but it is another.`);
                const real = await trx.getExecutor().provideConnection(async (found) => found);
                const opened = { db: kysely, trx, real, pool, abort };
                return inEmptyContext(() => body((guarded, session) => wrapKyselyTx(opened, guarded, session) as Tx));
              }),
          ),
        ),
      ),
  };
}
