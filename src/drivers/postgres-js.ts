import type { Driver } from './driver.ts';
import { checkLibrary } from './libraries.ts';
import { oneAtATime, runInOrmTransaction } from './orm-transaction.ts';
import { lendSql, type Sql } from './postgres-js/lend.ts';
import { Scopes } from './postgres-js/scopes.ts';

interface PostgresJs<Tx> {
  readonly options: { readonly max: number };
  begin(mode: string, work: (sql: Tx) => Promise<void>): Promise<unknown>;
}

/** Runs hookonce on postgres.js 3 or 4. `tx` is its `TransactionSql`, with your types and transforms. */
export function postgresJsDriver<Tx>(sql: PostgresJs<Tx>): Driver<Tx> {
  checkLibrary('postgresJsDriver', sql);
  return {
    connections: Number(sql.options.max),
    instances: () => [sql],
    transaction: (work, abort, isolation) =>
      runInOrmTransaction(work, abort, (body) => {
        const scopes = new Scopes(abort);
        return scopes.outermost<Sql>(
          (callback) => sql.begin(`isolation level ${isolation}`, (tx) => callback(tx as Sql)),
          (tx) =>
            body({
              connection: tx,
              // `unsafe` prepares no named statement, and `raw` skips the user's parsers and transforms.
              run: oneAtATime(abort.signal, (text, values) => scopes.watch(tx.unsafe(text, [...values]).raw())),
              guardTx: (session) => lendSql(tx, session, scopes) as Tx,
            }),
        );
      }),
  };
}
