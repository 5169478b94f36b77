import type { Pool } from 'pg';
import { hasMethods, invalidOption } from '../../common/check.ts';
import type { Driver } from '../driver.ts';
import { checkLibrary, isPool } from '../libraries.ts';
import { withClient } from '../pg/connect.ts';
import { pgDriver } from '../pg/driver.ts';
import { runInOrmTransactionOn } from '../pg/orm-transaction.ts';
import { driverOnPostgresJs } from '../postgres-js/driver.ts';
import { checkShape, scopeCallbacks } from '../seams.ts';

interface Drizzle<Tx> {
  transaction<T>(work: (tx: Tx) => Promise<T>): Promise<T>;
}

/** Holds the user's schema, casing, logger and cache, and sends every query to its `client`. */
interface DrizzleSession {
  readonly dialect: unknown;
  /** Up to 0.45. */
  readonly schema?: unknown;
  /** From 1.0. */
  readonly relations?: unknown;
  transaction(work: (tx: object) => Promise<void>, config?: object): Promise<unknown>;
}

const LIBRARY = { where: 'drizzleDriver', versions: 'Drizzle 0.45 and 1.0' };

/** Runs hookonce on Drizzle, over a `pg.Pool` or postgres.js. `tx` is Drizzle's transaction, with your schema. */
export function drizzleDriver<Tx>(db: Drizzle<Tx>): Driver<Tx> {
  checkLibrary('drizzleDriver', db);
  const { $client, _: internals } = Object(db);
  if (isPool($client)) return overPg($client, checkSession(internals?.session, $client)) as Driver<Tx>;
  if (hasMethods($client, 'begin', 'unsafe', 'json')) {
    return overPostgresJs($client, checkSession(internals?.session, $client)) as Driver<Tx>;
  }
  const problem = hasMethods($client, 'escapeLiteral')
    ? 'is on a single pg.Client, on which transactions would mix'
    : 'is not on a pg.Pool or postgres.js. HTTP and proxy drivers cannot hold a transaction open, and only ' +
      'PostgreSQL will do';
  const fix = "Write `drizzle(new pg.Pool({ connectionString }))`, with drizzle from 'drizzle-orm/node-postgres'.";
  throw invalidOption('drizzleDriver', `this Drizzle database ${problem}. ${fix}`);
}

function checkSession(session: DrizzleSession, client: unknown): DrizzleSession {
  const isKnown = hasMethods(session, 'transaction') && Object(session).client === client && session.dialect;
  checkShape(LIBRARY, isKnown && ('schema' in session || 'relations' in session), 'a session of a known shape');
  return session;
}

/** Drizzle has no public way to make a database like the user's on another client. */
function sessionOn(client: unknown, session: DrizzleSession): DrizzleSession {
  return Object.create(session, { client: { value: client } });
}

/** We take the client: Drizzle would not listen for a lost connection, and would leak it if BEGIN failed. */
function overPg(pool: Pool, session: DrizzleSession): Driver<unknown> {
  const { connections, instances } = pgDriver(pool, LIBRARY.where);
  const tables = 'relations' in session ? session.relations : session.schema;
  scopeCallbacks(LIBRARY, Object.getPrototypeOf(session), 'transaction');
  return {
    connections,
    instances,
    transaction: (work, abort, isolationLevel) =>
      withClient(pool, abort, (client) =>
        runInOrmTransactionOn(client, work, abort, (body) =>
          sessionOn(client, session).transaction(
            ({ constructor: Transaction }) => {
              // Only a transaction shows the class that nested ones have.
              scopeCallbacks(LIBRARY, Transaction.prototype, 'transaction');
              return body((guarded) =>
                Reflect.construct(Transaction, [session.dialect, sessionOn(guarded, session), tables]),
              );
            },
            { isolationLevel },
          ),
        ),
      ),
  };
}

/** Here Drizzle leaves transactions, nested ones too, to postgres.js, and only wraps the `sql` that it is given. */
function overPostgresJs(sql: object, session: DrizzleSession): Driver<unknown> {
  const driver = driverOnPostgresJs(sql, LIBRARY.where);
  const wrapTx = (guarded: unknown) => {
    let wrapped: unknown;
    void sessionOn({ begin: (use: (sql: unknown) => unknown) => use(guarded) }, session).transaction(async (tx) => {
      wrapped = tx;
    });
    return wrapped;
  };
  return {
    ...driver,
    transaction: (work, abort, isolation) =>
      driver.transaction(
        (open) => work({ ...open, guardTx: (guarded) => wrapTx(open.guardTx(guarded)) }),
        abort,
        isolation,
      ),
  };
}
