import { EventEmitter } from 'node:events';
import type { PoolClient } from 'pg';
import type { Session } from '../../guard/session.ts';
import { refusal } from '../seams.ts';

/** The parts of a `Knex.Transaction` that we use. All of its methods lead through `context` to `client`. */
export interface Transaction extends EventEmitter {
  readonly context: object;
  readonly client: EventEmitter & { transaction(scope: unknown, config: unknown, outer: object): unknown };
  readonly commit: () => unknown;
  readonly rollback: (error: unknown) => unknown;
  transaction(...args: unknown[]): PromiseLike<unknown>;
  isCompleted(): boolean;
  queryBuilder(): { table(name: unknown, options: unknown): unknown };
}

/**
 * A `Knex.Transaction` like `trx`, with a client of its own, which gives `guarded` to builders and nested transactions.
 * `trx` keeps the real connection, for Knex's own COMMIT, and so must stay out of the handler's reach.
 */
export function wrapKnexTx(trx: Transaction, guarded: PoolClient, session: Session): Transaction {
  const tx: Transaction = Object.setPrototypeOf(
    (table: unknown, options: unknown) => (table ? tx.queryBuilder().table(table, options) : tx.queryBuilder()),
    trx,
  );
  // A handler's listeners are its own.
  Reflect.apply(EventEmitter, tx, []);

  // The client's own `query` and `stream` only add a check that the connection is the real one.
  const { query, stream } = Object.getPrototypeOf(trx.client);
  let parent: object | undefined;
  const client = Object.assign(Object.create(trx.client), {
    query,
    stream,
    acquireConnection: async () => guarded,
    emit(name: string, ...args: unknown[]) {
      tx.emit(name, ...args);
      return trx.client.emit(name, ...args);
    },
    transaction(scope: unknown, config: unknown, outer: object) {
      // The `transactor` of `parent` becomes the nested transaction's `parentTransaction`.
      parent ??= Object.create(outer, { transactor: { value: tx } }) as object;
      return trx.client.transaction.call(client, scope, config, parent);
    },
  });

  const remedy = 'Return to commit; throw to roll back.';
  return Object.assign(tx, {
    context: Object.assign(Object.create(trx.context), { client }),
    savepoint: (...args: unknown[]) => tx.transaction(...args),
    commit: refusal(session, 'commit', remedy),
    rollback: refusal(session, 'rollback', remedy),
  });
}
