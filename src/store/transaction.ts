import { MovingDeadline } from '../common/deadline.ts';
import { HookonceError } from '../common/errors.ts';
import { isServerRefusal, sqlState } from '../common/sql-state.ts';
import type { Driver, Loan } from '../drivers/driver.ts';
import { inSchema, type Query } from './query.ts';
import type { TransactionSettings } from './transaction-settings.ts';

export interface Limits {
  /** The deadline for each step of ours: connecting, a round trip, rolling back. */
  readonly stepMs: number;
  /** The deadline for the handler, if one runs. */
  readonly handlerMs: number;
  readonly settings: TransactionSettings;
}

export interface Transaction<Tx> {
  /** Fires when a deadline passes or the connection dies. */
  readonly signal: AbortSignal;
  run<T>(query: Query<T>): Promise<T>;
  /** Runs the last queries, with which the driver may send COMMIT. Resolves to the first one's answer. */
  commit<T>(query: Query<T>, ...others: Query<unknown>[]): Promise<T>;
  /** Hands the transaction to a handler, under the handler's deadline. */
  lend<T>(loan: Loan, use: (tx: Tx) => Promise<T>): Promise<T>;
}

/** The server's deadlines come after ours: they are for when this process is frozen or cut off. */
const SERVER_MARGIN_MS = 1000;

/** A missing schema, table or function. */
const NOT_MIGRATED = new Set<string | undefined>(['3F000', '42P01', '42883']);

/**
 * Runs `work` in one transaction, in which every wait has a deadline. An error is passed on as it is only if it is
 * known that nothing was committed. A lost or silent connection becomes `database_unavailable`.
 */
export async function runTransaction<Tx, T>(
  driver: Driver<Tx>,
  schema: string,
  { stepMs, handlerMs, settings }: Limits,
  work: (transaction: Transaction<Tx>) => Promise<T>,
): Promise<T> {
  const abort = new AbortController();
  const deadline = new MovingDeadline();
  const stepTimedOut = () => abort.abort(unavailable(new Error(`no answer in ${stepMs} ms`)));
  const nextStep = () => deadline.set(stepMs, stepTimedOut);
  // Sent along with the first queries.
  let opening = [settings(Math.max(stepMs, handlerMs) + SERVER_MARGIN_MS)];
  let thrownByWork: { error: unknown } | undefined;

  nextStep();
  try {
    return await driver.transaction(async (open) => {
      const send = async <A>(queries: Query<unknown>[], last: boolean): Promise<A> => {
        const before = opening;
        opening = [];
        const statements = [...before, ...queries].map(({ text, values }) => ({
          text: inSchema(text, schema),
          values,
        }));
        nextStep();
        try {
          return JSON.parse((await open.run(statements, last))[before.length] ?? 'null');
        } catch (error) {
          // Later in a transaction, these codes could come from the user's own triggers.
          throw before.length > 0 && NOT_MIGRATED.has(sqlState(error)) ? notMigrated(schema, error) : classify(error);
        }
      };

      const lend: Transaction<Tx>['lend'] = async (loan, use) => {
        deadline.set(handlerMs, () => abort.abort(handlerTimeout(handlerMs)));
        try {
          return await use(open.lend(loan));
        } catch (error) {
          throw abort.signal.aborted && error === abort.signal.reason ? classify(error) : error;
        } finally {
          nextStep();
        }
      };

      try {
        return await work({
          signal: abort.signal,
          run: (one) => send([one], false),
          commit: (...queries) => send(queries, true),
          lend,
        });
      } catch (error) {
        thrownByWork = { error };
        throw error;
      }
    }, abort);
  } catch (error) {
    throw thrownByWork ? thrownByWork.error : classify(error);
  } finally {
    deadline.clear();
  }
}

function classify(error: unknown): unknown {
  return error instanceof HookonceError || isServerRefusal(error) ? error : unavailable(error);
}

function unavailable(cause: unknown): HookonceError {
  const problem = 'The database cannot be reached (check that PostgreSQL is up, and the connection settings)';
  return new HookonceError('database_unavailable', problem, { cause });
}

function handlerTimeout(ms: number): HookonceError {
  return new HookonceError(
    'timeout',
    `The handler timed out after ${ms} ms. Move slow calls to the outbox, query only through tx, or raise timeoutMs.`,
  );
}

export function notMigrated(schema: string, cause?: unknown): HookonceError {
  const problem = `The schema "${schema}" is not migrated. Run \`await hooks.migrate()\` before receiving events`;
  return new HookonceError('not_migrated', problem, { cause });
}
