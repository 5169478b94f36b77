// Decides where a query on the application's pool or ORM goes. A query that a handler led to runs in the event's
// transaction. Once the guard has closed, the query waits for the outcome, and is refused if that was a rollback.

import { setImmediate } from 'node:timers/promises';
import { HookonceError, ignore } from '../common/errors.ts';
import { errorFields, type LogFields, type Logger } from '../common/log.ts';
import { currentContext } from './context.ts';
import type { TxGuard } from './tx-guard.ts';

/**
 * Where a query on the application's pool or ORM goes.
 * - A guard: into that handler's transaction.
 * - A promise: to the pool once it resolves. If it rejects, the query is refused with that error.
 * - `undefined`: to the pool, as if hookonce were not there.
 */
export type Destination = TxGuard | Promise<void> | undefined;

/** What joining needs to know of a driver. */
export interface Joinable {
  readonly connections: number;
  /**
   * The parts of the application's pool or ORM whose queries join: the objects that the driver passes to
   * `destinationOf`.
   */
  instances(): readonly unknown[];
}

/**
 * How long a failed handler's queries are refused after it has settled. Long, since one of its branches may be waiting
 * on a slow API. Not for ever, since a timer or a socket that the handler happened to create keeps its context.
 */
const REFUSE_AFTER_FAILURE_MS = 10 * 60_000;

const ROLLED_BACK =
  'A query was refused, because the handler that led to it has failed and its transaction was rolled back. ' +
  'Await all work in the handler. If this query must run whatever becomes of the event, wrap it in outsideTransaction.';

const NO_SECOND_CONNECTION =
  "outsideTransaction needs a second connection, but the pool has only the one that holds the event's transaction. " +
  'Enlarge the pool, or use afterCommit.';

/** A driver calls this for each query on `instance`, and for each checkout of a connection. */
export function destinationOf(instance: object): Destination {
  const context = currentContext();
  if (!context?.joining?.driver.instances().includes(instance)) return undefined;
  return context.isOutside ? context.joining.outside() : context.joining.inside();
}

/**
 * The link from a handler's async context to its guard. The context can outlive the event by far, so the link drops the
 * guard when the transaction ends, and keeps only the outcome.
 */
export class Joining {
  readonly driver: Joinable;
  /** Set until the transaction has committed or rolled back. */
  guard: TxGuard | undefined;
  readonly #log: Logger;
  readonly #about: LogFields;
  #waitingForOutcome: (() => void)[] | undefined;
  #isCommitted = false;
  #handlerSettledAt = Number.POSITIVE_INFINITY;

  constructor(guard: TxGuard, driver: Joinable, log: Logger, about: LogFields) {
    this.guard = guard;
    this.driver = driver;
    this.#log = log;
    this.#about = about;
  }

  /** The destination of a query that the handler led to. */
  inside(): Destination {
    if (this.guard?.isOpen) return this.guard;
    if (this.guard) {
      const outcome = new Promise<void>((resolve) => {
        this.#waitingForOutcome ??= [];
        this.#waitingForOutcome.push(resolve);
      });
      return handled(outcome.then(() => this.inside() as Promise<void> | undefined));
    }
    if (this.#isCommitted || performance.now() > this.#handlerSettledAt + REFUSE_AFTER_FAILURE_MS) return undefined;
    return handled(rejectAfterImmediate(this.refuseLateQuery()));
  }

  /**
   * The destination of a query in `outsideTransaction`. On a pool of 1 it would wait for the event's own connection.
   */
  outside(): Promise<void> | undefined {
    if (!this.guard?.isOpen || this.driver.connections > 1) return undefined;
    return handled(rejectAfterImmediate(new HookonceError('invalid_state', NO_SECOND_CONNECTION)));
  }

  /** Logs that a query on the instance came after the handler had failed, and returns the error for the caller. */
  refuseLateQuery(): Error {
    return this.#logRefusal(ROLLED_BACK, 'A query came from a handler that had failed. That was refused.');
  }

  /** The same for `tx`, `outbox` or another API of the handler's context. */
  refuseLateUse(apiName: string): Error {
    const problem = `${apiName} was used after its handler had ended, so nothing was written.`;
    const fix = 'Await all work before the handler returns, or move it to afterCommit or outsideTransaction.';
    return this.#logRefusal(`${problem} ${fix}`, 'A handler used tx or outbox after it had ended. That was refused.');
  }

  noteHandlerSettled(): void {
    this.#handlerSettledAt = performance.now();
  }

  /** Called when the event's transaction has ended. An unknown outcome counts as a rollback. */
  end(isCommitted: boolean): void {
    this.guard = undefined;
    this.#isCommitted = isCommitted;
    for (const resume of this.#waitingForOutcome?.splice(0) ?? []) resume();
  }

  #logRefusal(problem: string, line: string): Error {
    const error = new HookonceError('transaction_ended', problem);
    this.#log.error({ ...this.#about, ...errorFields(error) }, line);
    return error;
  }
}

/**
 * Rejects after `setImmediate`. Code that retries an instant rejection would let no timer run, and freeze the process.
 */
export async function rejectAfterImmediate(error: unknown): Promise<never> {
  await setImmediate();
  throw error;
}

/** Keeps `promise` from being an unhandled rejection: a refusal that nobody awaits must not end the process. */
export function handled<T>(promise: Promise<T>): Promise<T> {
  promise.catch(ignore);
  return promise;
}
