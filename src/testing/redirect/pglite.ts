import type { Pool, PoolClient } from 'pg';
import { hasMethods } from '../../common/check.ts';
import type { Driver } from '../../drivers/driver.ts';
import { pgDriver } from '../../drivers/pg/driver.ts';
import { handled } from '../../guard/joining.ts';
import { inTransaction, withClient } from './own-transaction.ts';
import { type RawResult, rawQuery } from './raw-query.ts';
import type { Throwaway } from './throwaway.ts';

/** How PGlite converts values, by type. A query's options can add to the instance's. */
interface Conversions {
  readonly parsers?: Record<number, (text: string, type: number) => unknown>;
  readonly serializers?: Record<number, (value: unknown) => string>;
}

interface QueryOptions extends Conversions {
  readonly rowMode?: 'array' | 'object';
  readonly paramTypes?: readonly number[];
}

export interface PGlite extends Conversions {
  /** It learns the array types as it starts. */
  readonly waitReady: Promise<void>;
}

const QUERIES = ['query', 'exec', 'sql'] as const;

/** Every other way into PGlite leads through one of these. */
const LOWER_METHODS = ['_runExclusiveTransaction', '_runExclusiveQuery', 'execProtocolRaw', 'execProtocolRawStream'];

export function isPglite(instance: unknown): instance is PGlite {
  return hasMethods(instance, 'exec', 'execProtocolRaw');
}

export async function redirectPglite(db: PGlite, to: Throwaway): Promise<void> {
  await db.waitReady;
  const second = to.instances.find(isPglite);
  const standIn = second ?? pgliteOnPool(db, to);
  for (const name of [...QUERIES, 'transaction']) {
    to.sandbox.replace(db, name, (_self, args) => Object(standIn)[name](...args));
  }
  for (const name of LOWER_METHODS.filter((method) => method in db)) {
    to.sandbox.replace(db, name, async () => {
      throw to.refuse('A call on your PGlite', 'Call query, exec, sql or transaction on the instance.');
    });
  }
}

/** A driver on the throwaway database whose `tx` is like that of `db`. */
export function pgliteLikeDriver(db: PGlite, pool: Pool): Driver<unknown> {
  const driver = pgDriver(pool);
  return {
    ...driver,
    transaction: (work, abort, isolation) =>
      driver.transaction(
        (open) => work({ ...open, guardTx: (session) => queriesOn(db, open.guardTx(session)) }),
        abort,
        isolation,
      ),
  };
}

function pgliteOnPool(db: PGlite, to: Throwaway): object {
  const queries = QUERIES.map((name) => [
    name,
    (...args: unknown[]) => withClient(to, (client) => Reflect.apply(queriesOn(db, client)[name], undefined, args)),
  ]);
  const transaction = (work: (tx: object) => unknown) =>
    withClient(to, (client) =>
      inTransaction(client, ['BEGIN', 'COMMIT', 'ROLLBACK'], () => work(queriesOn(db, client))),
    );
  return { ...Object.fromEntries(queries), transaction };
}

/** PGlite's query methods on a pg client, with the conversions of `db`. */
function queriesOn(db: PGlite, client: PoolClient) {
  async function run(text: string, values: readonly unknown[], options: QueryOptions = {}): Promise<object[]> {
    const serialize = (value: unknown, type: number) =>
      (options.serializers?.[type] ?? db.serializers?.[type] ?? String)(value);
    const results = await rawQuery(client, { text, values, types: options.paramTypes ?? [], serialize });
    return results.map((result) => converted(result, { ...db.parsers, ...options.parsers }, options));
  }
  const query = (text: string, values: readonly unknown[] = [], options?: QueryOptions) =>
    handled(run(text, values, options).then(([result]) => result));
  return {
    query,
    exec: (text: string, options?: QueryOptions) => handled(run(text, [], options)),
    // PGlite's own method fills in the template, and calls `query`.
    sql: (...args: unknown[]): Promise<unknown> =>
      handled(Reflect.apply(Object.getPrototypeOf(db).sql, { query }, args)),
  };
}

function converted(result: RawResult, parsers: Conversions['parsers'], { rowMode }: QueryOptions): object {
  const { command, count } = result;
  const fields = result.fields.map(({ name, dataTypeID }) => ({ name, dataTypeID }));
  const rows = result.rows.map((row) => {
    const entries = fields.map(({ name, dataTypeID: type }, index) => {
      const text = row[index] ?? null;
      return [name, text === null ? null : (parsers?.[type] ?? String)(text, type)] as const;
    });
    return rowMode === 'array' ? entries.map(([, value]) => value) : Object.fromEntries(entries);
  });
  return { rows, fields, command, rowCount: count ?? undefined, affectedRows: command === 'SELECT' ? 0 : (count ?? 0) };
}
