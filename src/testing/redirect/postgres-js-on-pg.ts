import type { PoolClient } from 'pg';
import {
  type Instance,
  isQuery,
  markHandled,
  type Query,
  type Sql,
  type Statement,
  statementOf,
} from '../../drivers/postgres-js/internals.ts';
import { IS_ROUTED } from '../../drivers/postgres-js/session-sql.ts';
import { handled } from '../../guard/joining.ts';
import { inTransaction, withClient } from './own-transaction.ts';
import { type RawResult, rawQuery } from './raw-query.ts';
import type { Throwaway } from './throwaway.ts';

// The part of postgres.js that Drizzle uses, on pg clients: queries, `begin` and `savepoint`.

type Convert = (...args: unknown[]) => unknown;

/** The instance's own conversions, which Drizzle has changed. */
interface Options {
  readonly parsers: Record<number, Convert | undefined>;
  readonly serializers: Record<number, Convert | undefined>;
  readonly transform: Record<'column' | 'value' | 'row', { readonly from?: Convert }>;
}

export const OWN_CONNECTIONS =
  'Pass "databaseUrl", and make "driver" on postgres(pool.options.connectionString), from the same package as yours.';

const HELPERS = ['types', 'typed', 'array', 'json', 'identifier'];
const [BOOL, BYTEA, INT8, TIMESTAMPTZ] = [16, 17, 20, 1184];

let lastSavepoint = 0;

export function sqlOnPg(instance: Instance, to: Throwaway): Sql {
  const root = instance.sql;

  /** An `sql` whose queries the real instance makes, and `run` answers. */
  function sqlThat(run: (query: Query) => Promise<unknown>): Sql {
    function send(query: Query): void {
      markHandled(query);
      run(query).then(
        (result) => query.resolve(result),
        (error: unknown) => query.reject(error),
      );
    }
    const handler = Object.assign(send, instance.handler, { [IS_ROUTED]: true });
    const routing =
      (make: Convert) =>
      (...args: unknown[]) => {
        const made = make(...args);
        return isQuery(made) ? Object.assign(made, { handler }) : made;
      };
    const helpers = Object.fromEntries(HELPERS.map((name) => [name, Object(root)[name]]));
    return Object.assign(routing(root), helpers, { unsafe: routing(root.unsafe as Convert) as Sql['unsafe'] });
  }

  /** Calls the last of `args`, the callback of `begin` or `savepoint`. */
  function callWithTx(client: PoolClient, args: unknown[]): unknown {
    function savepoint(...inner: unknown[]): Promise<unknown> {
      const name = `test_kit_${++lastSavepoint}`;
      const statements = [`SAVEPOINT ${name}`, `RELEASE ${name}`, `ROLLBACK TO ${name}`] as const;
      return handled(inTransaction(client, statements, () => callWithTx(client, inner)));
    }
    const tx = sqlThat((query) => runQuery(instance, client, query, to));
    const returned = (args.at(-1) as Convert)(Object.assign(tx, { savepoint }));
    return Array.isArray(returned) ? Promise.all(returned) : returned;
  }

  function begin(...args: unknown[]): Promise<unknown> {
    const statements = [`BEGIN ${args.length > 1 ? args[0] : ''}`, 'COMMIT', 'ROLLBACK'] as const;
    return withClient(to, (client) => inTransaction(client, statements, () => callWithTx(client, args)));
  }

  const sql = sqlThat((query) => withClient(to, (client) => runQuery(instance, client, query, to)));
  return Object.assign(sql, { begin });
}

async function runQuery(instance: Instance, client: PoolClient, query: Query, to: Throwaway): Promise<unknown> {
  const { isRaw } = Object(query);
  if (query.cursorFn || query.forEachFn || query.streaming || query.onlyDescribe || query.parts || isRaw === true) {
    throw to.refuse('A postgres.js cursor, stream, batch, raw() or describe()', OWN_CONNECTIONS);
  }
  const options: Options = Object(instance.sql.options);
  const { text, values, oids }: Statement & { oids?: number[] } = statementOf(instance, query);
  const serialize = (value: unknown, type: number) => String((options.serializers[type] ?? asText)(value));
  const results = await rawQuery(client, { text, values, types: oids ?? values.map(typeOf), serialize });
  const converted = results.map((result) => convert(result, options, client, isRaw === 'values'));
  return converted.length === 1 ? converted[0] : converted;
}

function convert({ command, count, fields, rows }: RawResult, options: Options, client: PoolClient, asLists: boolean) {
  const { parsers, transform } = options;
  const columns = fields.map(({ name, dataTypeID: type }) => ({ name: transform.column.from?.(name) ?? name, type }));
  function parse(text: string | null, column: { type: number }): unknown {
    // Version 3 learns the array types only when it connects.
    const parser = parsers[column.type] ?? (text?.startsWith('{') ? client.getTypeParser(column.type) : String);
    const value = text === null ? null : parser(text);
    return transform.value.from ? transform.value.from(value, column) : value;
  }
  const parsed = rows.map((texts) => {
    const entries = columns.map((column, index) => [column.name, parse(texts[index] ?? null, column)]);
    const row = asLists ? entries.map(([, value]) => value) : Object.fromEntries(entries);
    return transform.row.from ? transform.row.from(row) : row;
  });
  // Not enumerable, as in postgres.js.
  return Object.defineProperties(parsed, {
    command: { value: command },
    count: { value: count },
    columns: { value: columns },
  });
}

/** The types that version 3 names to the server, which chooses the others. Version 4 lists its own in `oids`. */
function typeOf(value: unknown): number {
  if (value instanceof Date) return TIMESTAMPTZ;
  if (value instanceof Uint8Array) return BYTEA;
  return typeof value === 'boolean' ? BOOL : typeof value === 'bigint' ? INT8 : 0;
}

function asText(value: unknown): string {
  if (!Array.isArray(value)) return String(value);
  const item = (one: unknown) =>
    one === null ? 'NULL' : Array.isArray(one) ? asText(one) : `"${String(one).replace(/["\\]/g, '\\$&')}"`;
  return `{${value.map(item).join(',')}}`;
}
