import type { PoolClient } from 'pg';
import { ignore } from '../../common/errors.ts';
import { replaceMethod } from '../../common/replace-method.ts';
import type { Session } from '../../guard/session.ts';
import { type Connection, guardClient } from '../pg/guard-client.ts';
import { LIBRARY } from '../prisma/client.ts';
import { checkShape } from '../seams.ts';
import { type Client, type Queryable, queryableOn, type Runtime, type Tx } from './client.ts';

export type MakeTx = (driver: Queryable, session: Session) => Tx;

const SYMBOLS = ['preparedStatementQuery', 'preparedStatementExecute', 'activitySource'];

/**
 * A `tx` is a small core that runs plans, on which Prisma puts `orm`, `sql` and the rest. We bring a core of our own,
 * whose SQL and nested transactions go through a session. A transaction of Prisma's would not do: it rejects
 * calls by itself, where the guard cannot see that part of a handler's work is missing.
 */
export async function txMaker(db: Client, runtime: Runtime): Promise<MakeTx> {
  const sample = await sampleTx(db, runtime);
  const sampleCore = Object.getPrototypeOf(sample);
  const known = Object.getOwnPropertySymbols(sampleCore);
  const symbols = SYMBOLS.flatMap((name) => known.find(({ description }) => description === name) ?? []);
  checkShape(LIBRARY, symbols.length === SYMBOLS.length, 'a tx of a known shape');
  const [preparedQuery, preparedExecute, activitySource] = symbols as [symbol, symbol, symbol];

  /** `tx.transaction` builds a `tx` on whatever core the nested transaction yields. */
  function txOn(core: object): Tx {
    const restore = replaceMethod(sampleCore, 'transaction', (_self, [build]) => (build as (core: object) => Tx)(core));
    try {
      return sample.transaction((tx) => tx) as Tx;
    } finally {
      restore();
    }
  }
  checkShape(LIBRARY, Object.getPrototypeOf(txOn(sampleCore)) === sampleCore, 'a known way to make a tx');

  /** `parent` is the operation that the middleware is to see the queries under, if any. */
  function coreOf(queryable: Queryable, session: Session, parent: unknown): object {
    const nest = (within: unknown, work: (core: object) => unknown) =>
      session.transaction(() => work(coreOf(queryable, session, within)));
    const route = runtime.queryableRoute(queryable, 'transaction', () => parent, {
      transaction: nest,
      runtimeWork: false,
    });
    return {
      query: route.query,
      execute: route.execute,
      transaction: (work: (core: object) => unknown) => nest(parent, work),
      get invalidated() {
        return !session.guard.isOpen;
      },
      [preparedQuery]: route.preparedQuery,
      [preparedExecute]: route.preparedExecute,
      [activitySource]: {
        startActivity: (activity: unknown) => runtime.ea_startActivityOnRoute(route, activity),
        planContentHash: (plan: unknown) => runtime.ea_planContentHashFor(plan, 'transaction', parent),
      },
    };
  }

  return (driver, session) => {
    const { query } = guardClient(session.guard.connection as Connection, session);
    const queryable = queryableOn(driver, {
      // A new and bare one each time, or Prisma would queue or refuse queries where the guard cannot see them.
      acquireClient: async () => ({ query }) as PoolClient,
      releaseClient: async () => {},
    });
    return txOn(coreOf(queryable, session, undefined));
  };
}

/** The `tx` of a transaction on a stand-in connection, of which neither the database nor the middleware hears. */
async function sampleTx(db: Client, runtime: Runtime): Promise<Tx> {
  const transaction = { signal: new AbortController().signal, commit: ignore, rollback: ignore };
  const restore = replaceMethod(runtime, 'connection', () => ({ transaction: () => transaction, release: ignore }));
  try {
    return db.transaction((tx) => tx) as Promise<Tx>;
  } finally {
    restore();
  }
}
