import { endsSession } from '../../common/sql-state.ts';

/** `sql.begin` or `sql.savepoint`. */
type Open<Sql> = (callback: (sql: Sql) => Promise<void>) => Promise<unknown>;

/**
 * The callbacks of one postgres.js transaction. When one ends, version 3 sends its COMMIT or ROLLBACK even if the
 * connection has closed, which ends the process, or has moved on to another transaction. So by then, none may end.
 */
export class Scopes {
  /** Resolves, with the reason, when the transaction is given up. */
  readonly abandoned: Promise<unknown>;
  readonly #abort: AbortController;
  #lost = false;
  #ending = false;

  constructor(abort: AbortController) {
    const { signal } = abort;
    this.abandoned = new Promise((resolve) => signal.addEventListener('abort', () => resolve(signal.reason)));
    this.#abort = abort;
  }

  async outermost<Sql>(open: Open<Sql>, use: (sql: Sql) => Promise<void>): Promise<void> {
    try {
      await open((sql) =>
        use(sql).finally(() => {
          this.#ending = true;
          return this.#lost ? never() : undefined;
        }),
      );
    } finally {
      this.#lost = true;
    }
  }

  nested<Sql>(open: Open<Sql>, use: (sql: Sql) => unknown, onFailure: () => void): Promise<unknown> {
    return new Promise((resolve, reject) => {
      let result: Promise<unknown>;
      const run = async (sql: Sql) => {
        const returned = use(sql);
        // postgres.js runs a list of queries that a callback returns.
        return Array.isArray(returned) ? Promise.all(returned) : returned;
      };
      open(async (sql) => {
        result = run(sql);
        result.catch(onFailure);
        await result.finally(() => {
          if (!this.#lost && !this.#ending) return;
          resolve(result);
          return never();
        });
      }).then(() => resolve(result), reject);
    });
  }

  /** Gives the transaction up if `error`, from a query, means that the connection is gone. */
  note(error: unknown): void {
    const { code, syscall } = Object(error);
    if (!endsSession(error) && !syscall && !String(code).startsWith('CONNECTION_')) return;
    this.#lost = true;
    this.#abort.abort(error);
  }

  watch<T>(query: Promise<T>): Promise<T> {
    return query.catch((error: unknown) => {
      this.note(error);
      throw error;
    });
  }
}

function never(): Promise<never> {
  return new Promise(() => {});
}
