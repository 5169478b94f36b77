import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import type { Pool, QueryConfig } from 'pg';
import type { Interceptor } from '../attempt/run-handler.ts';
import { aBoolean, checkOptions, type Rule } from '../common/check.ts';
import { ignore } from '../common/errors.ts';
import { replaceMethod } from '../common/replace-method.ts';
import { sqlState } from '../common/sql-state.ts';
import type { AnyConsumer } from '../consumer/parts.ts';
import { partsOf } from '../consumer/parts.ts';
import { driverOf } from '../drivers/driver-of.ts';
import { isPool } from '../drivers/libraries.ts';
import { currentContext } from '../guard/context.ts';
import { answer, callbackIn, POOL_METHODS, PoolUsedError, poolPrototypes } from './pool-calls.ts';

export interface GuardOptions {
  /** The only pool to refuse. Default, and if this is the consumer's own: every `pg.Pool` but the consumer's. */
  readonly pool?: Pool;
  /** Let `pool.query` run in a READ ONLY transaction, so that PostgreSQL says what is a write. Default: `false`. */
  readonly allowReads?: boolean;
}

/** One run of a handler. */
interface Run {
  /** A socket or a timer keeps the context that it was made in, and may serve others long after the handler. */
  isOver: boolean;
  misuse?: PoolUsedError;
}

const READ_ONLY_TRANSACTION = '25006';

const ADVICE =
  "That pool cannot join the event's transaction, so a retry repeats its writes and its reads miss the event's. " +
  'Use the pool or ORM that createConsumer was given, or wrap the call in outsideTransaction.';

const RULES: Record<keyof GuardOptions, Rule> = {
  pool: { test: isPool, expected: 'a pg.Pool' },
  allowReads: aBoolean,
};

/**
 * Refuses `query` and `connect` on a second `pg.Pool` inside the consumer's handlers and `hooks.once`, and fails that
 * attempt even if the error is caught. `outsideTransaction` is let through. Returns what undoes it.
 */
export function guardPool(hooks: AnyConsumer, options: GuardOptions = {}): () => void {
  const { options: given, interceptors } = partsOf('guardPool', hooks);
  checkOptions('guardPool', options, RULES);
  const { pool: named, allowReads = false } = options;
  const driver = driverOf(given.db);
  const isOwn = (pool: Pool) => driver.instances().includes(pool);
  const runs = new AsyncLocalStorage<Run | undefined>();

  function guarded(method: string, pool: Pool, args: unknown[], proceed: (args: unknown[]) => unknown): unknown {
    if (isOwn(pool)) return proceed(args);
    const run = runs.getStore();
    const callback = callbackIn(args);
    const rest = args.filter((argument) => argument !== callback);
    if (!run || run.isOver || currentContext()?.isOutside) {
      // pg calls back in the context of the socket, which could be some handler's.
      return runs.run(undefined, proceed, callback ? [...rest, AsyncResource.bind(callback)] : args);
    }

    // Made here, so that its stack leads to the query.
    const misuse = new PoolUsedError(method, rest, ADVICE);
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

  const restorers: (() => void)[] = [];
  const installed = (async () => {
    const pools = driver.instances().filter(isPool);
    const targets = named && !isOwn(named) ? [named] : poolPrototypes((await import('pg')).default.Pool, pools);
    for (const target of targets) {
      for (const method of POOL_METHODS) {
        restorers.push(replaceMethod(target, method, (pool, args, proceed) => guarded(method, pool, args, proceed)));
      }
    }
  })();

  const intercept: Interceptor = (work) => async (context) => {
    await installed;
    const run: Run = { isOver: false };
    // Awaited inside, since an ORM's query starts only then.
    const [ended] = await Promise.allSettled([runs.run(run, async () => await work(context))]);
    run.isOver = true;
    if (run.misuse) throw run.misuse;
    if (ended.status === 'rejected') throw ended.reason;
    return ended.value;
  };
  interceptors.add(intercept);

  function restore(): void {
    for (const restorer of restorers.splice(0).reverse()) restorer();
    runs.disable();
  }
  return () => {
    interceptors.delete(intercept);
    restore();
    // pg may still be loading.
    installed.then(restore, ignore);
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
