/** One SQL statement of ours. It yields at most one row, with one text column. */
export interface Statement {
  readonly text: string;
  readonly values: readonly (string | Uint8Array | null)[];
}

/** The text that a statement yielded, or `null` for no row. */
export type Answer = string | null;

/**
 * Connects hookonce to a database library. `Tx` is what a handler gets as `tx`.
 * Pass a driver as `db`; its members are internal and may change.
 */
export interface Driver<Tx> {
  /** How many transactions can be open at once. */
  readonly connections: number;
  /** Never set. It carries the type of `tx`. */
  readonly '~types'?: { readonly tx: Tx };
}

/** @internal */
export interface Driver<Tx> {
  /**
   * Runs `work` in one READ COMMITTED transaction, which commits if `work` resolves and rolls back if it rejects.
   * The driver, or its ORM, owns BEGIN, COMMIT and ROLLBACK, and an error from `work` outranks one from ROLLBACK.
   *
   * `abort` works both ways. When it fires, the driver gives the transaction up and settles without waiting for the
   * server. When the driver finds its connection dead, it fires `abort`.
   */
  transaction<T>(work: (transaction: DriverTransaction<Tx>) => Promise<T>, abort: AbortController): Promise<T>;
}

export interface DriverTransaction<Tx> {
  /**
   * Runs the statements in order and stops at the first error. A driver may send BEGIN along with the first call,
   * and COMMIT along with the call marked `last`, after which nothing else is run.
   */
  run(statements: readonly Statement[], last: boolean): Promise<Answer[]>;
  /**
   * Makes a handler's `tx`, which must send everything through `loan`. A batch calls this once for each of its handlers,
   * in turn. So each `tx` is a new object, and whatever is made from it stays with its own loan, never a later one.
   */
  lend(loan: Loan): Tx;
}

/** The terms on which a handler uses the transaction. */
export interface Loan {
  /**
   * Calls `send` with the SQL to run in place of `sql`, unless `tx` is revoked or `sql` would end the transaction.
   * Queries, streams and savepoints must reach the server in the order of these calls.
   */
  query<T>(sql: string, send: (sql: string) => Promise<T>): Promise<T>;
  /** For a cursor or the like, whose SQL cannot be rewritten: throws at once, or calls `submit` and awaits its end. */
  stream(sql: string, submit: () => Promise<void>): void;
  /**
   * Runs one of the library's own nested transactions, which has rolled back to its savepoint if it rejects. A library
   * that pipelines calls `rollingBack` first, since a query sent behind the rollback may be answered along with it.
   */
  nest<T>(run: (rollingBack: () => void) => PromiseLike<T>): Promise<T>;
  /**
   * For a library that sends a query a few promises after the call, or several for one call. What the handler started
   * before it settled is let in, unless `signal` has fired, and a call that is cut off halfway fails the attempt.
   */
  allowForLag(signal: AbortSignal): void;
  /** Resolves when the queries that are in flight have been answered. */
  answered(): Promise<unknown>;
  /** Fails the attempt because of `problem`, and returns the error to hand to the caller. */
  refuse(problem: string): Error;
}
