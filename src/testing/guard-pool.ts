import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import type { Pool, QueryConfig } from 'pg';
import type { Interceptor } from '../attempt/run-handler.ts';
import { aBoolean, checkOptions, invalidOption, type Rule } from '../common/check.ts';
import { ignore } from '../common/errors.ts';
import { replaceMethod } from '../common/replace-method.ts';
import { sqlState } from '../common/sql-state.ts';
import type { AnyConsumer } from '../consumer/parts.ts';
import { partsOf } from '../consumer/parts.ts';
import { isPool } from '../drivers/libraries.ts';

export interface GuardOptions {
  /** Default: the consumer's `db`. With a driver, the `pg.Pool` under your ORM. */
  readonly pool?: Pool;
  /** Let `pool.query` run in a READ ONLY transaction, so that PostgreSQL says what is a write. Default: `false`. */
  readonly allowReads?: boolean;
}

/** A handler went around `tx`. */
export class PoolUsedError extends Error {
  override readonly name: string = 'PoolUsedError';

  constructor(call: string) {
    super(
      `A handler called ${call}. Use its tx instead, and pass tx to the functions and the ORM calls that it makes. ` +
        'A write through the pool is not rolled back, so a retry repeats it, and a read misses what tx has written.',
    );
  }
}

/** One run of a handler. */
interface Run {
  /** A socket or a timer keeps the context that it was made in, and may serve others long after the handler. */
  isOver: boolean;
  misuse?: PoolUsedError;
}

type Callback = (error: unknown, result?: unknown) => void;

const READ_ONLY_TRANSACTION = '25006';

const RULES: Record<keyof GuardOptions, Rule> = {
  pool: { test: isPool, expected: 'a pg.Pool' },
  allowReads: aBoolean,
};

/**
 * Refuses `pool.query` and `pool.connect` inside the consumer's handlers and `hooks.once`, and fails that attempt even
 * if the error is caught. Returns what undoes it.
 */
export function guardPool(hooks: AnyConsumer, options: GuardOptions = {}): () => void {
  const { options: given, interceptors } = partsOf('guardPool', hooks);
  checkOptions('guardPool', options, RULES);
  const { pool = given.db, allowReads = false } = options;
  if (!isPool(pool)) throw invalidOption('guardPool', 'the consumer has a driver, so pass its pg.Pool as "pool".');

  const { intercept, undo } = guard([pool], allowReads);
  interceptors.add(intercept);
  return () => {
    interceptors.delete(intercept);
    undo();
  };
}

/** Closes `pools` to the code that `intercept` runs. */
export function guard(pools: readonly Pool[], allowReads: boolean): { intercept: Interceptor; undo(): void } {
  const runs = new AsyncLocalStorage<Run | undefined>();

  function guarded(method: 'query' | 'connect', pool: Pool, args: unknown[], proceed: (args: unknown[]) => unknown) {
    const run = runs.getStore();
    const callback = args.find((argument): argument is Callback => typeof argument === 'function');
    const rest = args.filter((argument) => argument !== callback);
    if (!run || run.isOver) {
      // pg calls back in the context of the socket, which could be some handler's.
      return proceed(callback && method === 'query' ? [...rest, AsyncResource.bind(callback)] : args);
    }

    // Made here, so that its stack leads to the query.
    const misuse = new PoolUsedError(`pool.${method}(${excerpt(rest[0])})`);
    const refuse = () => {
      run.misuse ??= misuse;
      return Promise.reject(misuse);
    };
    if (!allowReads || method === 'connect') return answer(refuse(), callback);
    const read = runs.run(undefined, readOnly, pool, rest);
    return answer(
      read.catch((error: unknown) => (sqlState(error) === READ_ONLY_TRANSACTION ? refuse() : Promise.reject(error))),
      callback,
    );
  }

  const restorers = pools.flatMap((target) =>
    (['query', 'connect'] as const).map((method) =>
      replaceMethod(target, method, (pool, args, proceed) => guarded(method, pool, args, proceed)),
    ),
  );

  return {
    intercept: (work) => async (context) => {
      const run: Run = { isOver: false };
      // Awaited inside, since an ORM's query starts only then.
      const [ended] = await Promise.allSettled([runs.run(run, async () => await work(context))]);
      run.isOver = true;
      if (run.misuse) throw run.misuse;
      if (ended.status === 'rejected') throw ended.reason;
      return ended.value;
    },
    undo() {
      for (const restore of restorers.splice(0).reverse()) restore();
      runs.disable();
    },
  };
}

async function readOnly(pool: Pool, [request, values]: unknown[]): Promise<unknown> {
  const client = (await pool.connect()).on('error', ignore);
  try {
    await client.query('BEGIN READ ONLY');
    return await client.query(request as QueryConfig, values as unknown[]);
  } finally {
    const isBroken = await client.query('ROLLBACK').then(ignore, () => true);
    client.off('error', ignore).release(isBroken === true);
  }
}

/** In the form that the caller chose. A query that nobody awaits must fail the attempt, and not the process. */
function answer(result: Promise<unknown>, callback: Callback | undefined): unknown {
  if (callback) return void result.then((value) => callback(undefined, value), callback);
  result.catch(ignore);
  return result;
}

function excerpt(request: unknown): string {
  const sql: unknown = Object(request).text ?? request;
  if (typeof sql !== 'string') return '';
  const line = sql.trim().replace(/\s+/g, ' ');
  return `\`${line.length > 100 ? `${line.slice(0, 100)}…` : line}\``;
}
