import type { Session as Loan } from '../../guard/session.ts';
import { refusal } from '../seams.ts';
import { guardQuery, isQuery, type Query } from './query.ts';
import type { Scopes } from './scopes.ts';

export interface Sql {
  (...args: unknown[]): unknown;
  unsafe(text: string, values?: unknown[]): Query;
  savepoint(callback: (sql: Sql) => unknown): Promise<unknown>;
}

/** The transaction's `sql`, with each query and each savepoint going through `loan`. */
export function lendSql(tx: Sql, loan: Loan, scopes: Scopes): Sql {
  const guarding =
    (make: (...args: never[]) => unknown) =>
    (...args: unknown[]) => {
      const made: unknown = Reflect.apply(make, tx, args);
      return isQuery(made) ? guardQuery(made, loan, scopes, tx.unsafe) : made;
    };

  /** Takes a callback, with or without a name or a mode before it, or a template. */
  function savepoint(...args: unknown[]): Promise<unknown> {
    const callback = args.at(-1);
    const use = (inner: Sql) => (typeof callback === 'function' ? callback(inner) : inner(...args));
    return loan.transaction(() => use(lent));
  }

  const overrides = Object.entries({
    unsafe: guarding(tx.unsafe),
    batch: guarding(Object(tx).batch),
    notify: async (channel: string, payload: unknown) => lent`select pg_notify(${channel}, ${String(payload)})`,
    savepoint,
    begin: savepoint,
    file: refusal(loan, 'file', 'Read the file, and pass its text to tx.unsafe().'),
    prepare: refusal(loan, 'prepare', 'Return to commit.'),
    rollback: refusal(loan, 'rollback', 'Throw to roll back.'),
  });
  // Version 3 lacks some of them.
  const lent: Sql = Object.assign(guarding(tx), tx, Object.fromEntries(overrides.filter(([name]) => name in tx)));
  return lent;
}
