import type { Driver } from '../driver.ts';
import { checkLibrary } from '../libraries.ts';
import { oneAtATime, runInOrmTransaction } from '../orm-transaction.ts';
import { inTransaction } from './connection.ts';
import { inspect } from './internals.ts';
import { joinInstance } from './join.ts';
import { guardTx } from './session-sql.ts';

interface PostgresJs<Tx> {
  readonly options: { readonly max: number };
  begin(mode: string, work: (sql: Tx) => Promise<void>): Promise<unknown>;
}

const drivers = new WeakMap<object, Driver<unknown>>();

/** Runs hookonce on postgres.js 3 or 4. `tx` is its `TransactionSql`, with your types and transforms. */
export function postgresJsDriver<Tx>(sql: PostgresJs<Tx>): Driver<Tx> {
  checkLibrary('postgresJsDriver', sql);
  return driverOnPostgresJs(sql, 'postgresJsDriver') as Driver<Tx>;
}

/**
 * Each instance has a single driver, so that consumers which share an instance share its limit.
 * @internal
 */
export function driverOnPostgresJs(sql: object, where: string): Driver<unknown> {
  const known = drivers.get(sql);
  if (known) return known;
  const instance = inspect(sql, where);
  joinInstance(instance);
  const driver: Driver<unknown> = {
    connections: Number(instance.sql.options.max),
    instances: () => [sql],
    runWithoutTransaction: async (text) => await instance.sql.unsafe(text, []),
    transaction: (work, abort, isolation) =>
      runInOrmTransaction(work, abort, (body) =>
        inTransaction(instance, abort, isolation, (connection) =>
          body({
            connection,
            run: oneAtATime(abort.signal, (text, values) => connection.run(text, values)),
            guardTx: (session) => guardTx(instance, session),
          }),
        ),
      ),
  };
  drivers.set(sql, driver);
  return driver;
}
