import { setImmediate as nextTurn } from 'node:timers/promises';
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
  /** The parts of the application's pool or ORM whose queries join, as its seams name them to `destinationOf`. */
  instances(): readonly unknown[];
}

/** A branch of a failed run may be waiting on a slow API. A timer or a socket made there must not fail for ever. */
const REFUSE_MS = 10 * 60_000;

const ROLLED_BACK =
  'A query was refused, because the handler that led to it has failed and its transaction was rolled back. ' +
  'Await all work in the handler. If this query must run whatever becomes of the event, wrap it in outsideTransaction.';

const NO_SECOND_CONNECTION =
  "outsideTransaction needs a second connection, but the pool has only the one that holds the event's transaction. " +
  'Enlarge the pool, or use afterCommit.';

/** Each seam asks this for each query or checkout. */
export function destinationOf(instance: object): Destination {
  const context = currentContext();
  if (!context?.joining?.driver.instances().includes(instance)) return undefined;
  return context.isOutside ? context.joining.outside() : context.joining.inside();
}

/** All that a handler's async context holds. It lets go of the guard when the transaction ends. */
export class Joining {
  readonly driver: Joinable;
  /** Until the outcome is known. */
  guard: TxGuard | undefined;
  readonly #log: Logger;
  readonly #about: LogFields;
  #waiting: (() => void)[] | undefined;
  #isCommitted = false;
  #handlerSettledAt = Number.POSITIVE_INFINITY;

  constructor(guard: TxGuard, driver: Joinable, log: Logger, about: LogFields) {
    this.guard = guard;
    this.driver = driver;
    this.#log = log;
    this.#about = about;
  }

  inside(): Destination {
    if (this.guard?.isOpen) return this.guard;
    if (this.guard) {
      const outcome = new Promise<void>((resolve) => {
        this.#waiting ??= [];
        this.#waiting.push(resolve);
      });
      return handled(outcome.then(() => this.inside() as Promise<void> | undefined));
    }
    if (this.#isCommitted || performance.now() > this.#handlerSettledAt + REFUSE_MS) return undefined;
    return handled(rejectNextTurn(this.refuseLateQuery()));
  }

  outside(): Promise<void> | undefined {
    if (!this.guard?.isOpen || this.driver.connections > 1) return undefined;
    return handled(rejectNextTurn(new HookonceError('invalid_state', NO_SECOND_CONNECTION)));
  }

  /** Logs the refusal, and returns the error for the caller. */
  refuseLateQuery(): Error {
    return this.#logged(ROLLED_BACK, 'A query came from a handler that had failed. That was refused.');
  }

  refuseLateUse(what: string): Error {
    const problem = `${what} was used after its handler had ended, so nothing was written.`;
    const fix = 'Await all work before the handler returns, or move it to afterCommit or outsideTransaction.';
    return this.#logged(`${problem} ${fix}`, 'A handler used tx or outbox after it had ended. That was refused.');
  }

  noteHandlerSettled(): void {
    this.#handlerSettledAt = performance.now();
  }

  /** An outcome that is unknown counts as a rollback. */
  end(isCommitted: boolean): void {
    this.guard = undefined;
    this.#isCommitted = isCommitted;
    for (const resume of this.#waiting?.splice(0) ?? []) resume();
  }

  #logged(problem: string, line: string): Error {
    const error = new HookonceError('transaction_ended', problem);
    this.#log.error({ ...this.#about, ...errorFields(error) }, line);
    return error;
  }
}

/** Code that retries without a pause would otherwise never let a timer run, and so freeze the process. */
export async function rejectNextTurn(error: unknown): Promise<never> {
  await nextTurn();
  throw error;
}

/** A refusal that nobody awaits must not end the process. */
export function handled<T>(promise: Promise<T>): Promise<T> {
  promise.catch(ignore);
  return promise;
}
