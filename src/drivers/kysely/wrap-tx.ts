import type { Pool, PoolClient } from 'pg';
import { endsSession } from '../../common/sql-state.ts';
import type { Session } from '../../guard/session.ts';
import { withReservedClient } from '../pg/join-pool.ts';
import { refusal } from '../seams.ts';

interface CompiledQuery {
  readonly sql: string;
  readonly parameters: readonly unknown[];
}

interface Result {
  readonly rows: readonly object[];
}

interface Connection {
  executeQuery(query: CompiledQuery): Promise<Result>;
  streamQuery(query: CompiledQuery, chunkSize: number): AsyncIterable<Result>;
}

interface ConnectionProvider {
  provideConnection<T>(use: (connection: Connection) => Promise<T>): Promise<T>;
}

interface Executor extends ConnectionProvider {
  withConnectionProvider(provider: ConnectionProvider): Executor;
}

interface TransactionBuilder {
  execute(use: (db: Instance) => Promise<void>): Promise<void>;
}

/** The parts of `Kysely` and of its `Transaction` that we use. */
export interface Instance {
  readonly introspection: object;
  getExecutor(): Executor;
  withoutPlugins(): Instance;
  transaction(): { setIsolationLevel(level: string): TransactionBuilder };
  deleteFrom(table: string): { where(...condition: unknown[]): { compile(): CompiledQuery } };
}

/** The event's transaction, as Kysely opened it. */
interface Opened {
  readonly db: Instance;
  readonly trx: Instance;
  readonly real: Connection;
  readonly pool: Pool;
  readonly abort: AbortController;
}

/**
 * A `Transaction` with the plugins of `db`, whose connection leads through `session`. A plugin could not do this: it
 * sees neither a query that is already compiled nor an error.
 */
export function wrapKyselyTx({ db, trx, real, pool, abort }: Opened, guarded: PoolClient, session: Session): unknown {
  const abortIfEnded = (error: unknown): never => {
    if (endsSession(error)) abort.abort(error);
    throw error;
  };
  // Only for streams, since Kysely calls the dialect's `onCreateConnection` for each client that is new to it.
  const connectionOnGuardedClient = () =>
    withReservedClient(pool, guarded, () => db.getExecutor().provideConnection(async (found) => found));
  const connection: Connection = {
    executeQuery: (query) =>
      session.query(query.sql, (sql) => real.executeQuery({ ...query, sql }).catch(abortIfEnded), {
        values: query.parameters,
      }),
    async *streamQuery(query, chunkSize) {
      yield* (await connectionOnGuardedClient()).streamQuery(query, chunkSize);
    },
  };
  const props = {
    config: {},
    executor: db.getExecutor().withConnectionProvider({ provideConnection: (use) => use(connection) }),
    driver: { beginTransaction: refusal(session, 'startTransaction', 'tx is in a transaction already.') },
    dialect: { createIntrospector: (tx: unknown) => Reflect.construct(db.introspection.constructor, [tx]) },
  };
  return Reflect.construct(trx.constructor, [props]);
}
