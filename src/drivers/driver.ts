import type { Isolation } from '../guard/isolation.ts';
import type { Session } from '../guard/session.ts';

/** An SQL statement of hookonce's own, which yields at most one row, with one text column. */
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
   * The parts of the application's pool or ORM whose queries join: the objects that the driver passes to
   * `destinationOf`.
   */
  instances(): readonly unknown[];
  /**
   * Runs `work` in one transaction, which commits if `work` resolves and rolls back if it rejects. The driver, or its
   * ORM, owns BEGIN, COMMIT and ROLLBACK, and an error from `work` outranks one from ROLLBACK.
   *
   * `abort` works both ways. When it fires, the driver gives the transaction up and settles without waiting for the
   * server. When the driver finds its connection dead, it fires `abort`.
   */
  transaction<T>(work: Work<Tx, T>, abort: AbortController, isolation: Isolation): Promise<T>;
  /** Only for a library that takes a connection back at COMMIT. See without-transaction.ts. */
  runWithoutTransaction?: ((text: string) => Promise<unknown>) | undefined;
}

export type Work<Tx, T> = (transaction: DriverTransaction<Tx>) => Promise<T>;

export interface DriverTransaction<Tx> {
  /** Becomes `TxGuard.connection`: what the driver's seams need to send a joined query in this transaction. */
  readonly connection: unknown;
  /**
   * Runs the statements in order and stops at the first error. A driver may send BEGIN along with the first call,
   * and COMMIT along with the call marked `last`, after which nothing else is run.
   */
  run(statements: readonly Statement[], last: boolean): Promise<Answer[]>;
  /** Makes the library's own local settings again, after a ROLLBACK AND CHAIN of ours has dropped them. */
  setUpAgain?: (() => Promise<unknown>) | undefined;
  /**
   * Makes a handler's `tx`, which must send everything through `session`. A batch calls this once for each of its
   * handlers, one after another. So each `tx` is a new object, and whatever is made from it stays with its own session.
   */
  guardTx(session: Session): Tx;
}
