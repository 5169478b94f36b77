// What a piece of SQL may do, judged by its text. Where the text cannot tell, the answer is the cautious one.

import { nameIn, splitStatements } from './tokens.ts';

/** Keywords and types that a parenthesis can follow, and built-in functions that change nothing. */
const HARMLESS = new Set(
  `all and any array as between by case cast conflict distinct else except exists filter from group having ilike in
  intersect is join lateral like limit materialized not offset on or over returning row select set some then union using
  values when where
  char character decimal numeric time timestamp timestamptz varchar varying
  abs age array_agg array_length array_to_json avg bool_and bool_or cardinality ceil clock_timestamp coalesce concat
  concat_ws count current_setting date date_part date_trunc extract floor gen_random_uuid generate_series greatest
  json_agg json_build_array json_build_object jsonb_agg jsonb_build_array jsonb_build_object jsonb_set least left length
  lower make_interval max md5 min now nullif pg_backend_pid pg_sleep random rank replace right round row_number
  row_to_json split_part string_agg substring sum to_char to_json to_jsonb to_timestamp trim unnest upper version`.split(
    /\s+/,
  ),
);

const READS = new Set(['select', 'with', 'values', 'table', 'show', '(']);
/** These also cover SELECT INTO and the row locks of FOR UPDATE and FOR SHARE. */
const WRITES = new Set(['insert', 'update', 'delete', 'merge', 'into', 'share']);
const OUTLASTS_ROLLBACK = new Set(['prepare', 'execute', 'do', 'load']);

/** Caches `functionsCalledIn`, which runs for every joined query. Most queries are sent again and again. */
const cache = new Map<string, readonly string[]>();
const MAX_CACHED = 500;
const MAX_CACHED_LENGTH = 2000;

/** The functions that `sql` calls, apart from harmless built-in ones. */
export function functionsCalledIn(sql: string): readonly string[] {
  let found = cache.get(sql);
  if (found) return found;
  found = splitStatements(sql).flatMap(({ tokens }) => functionsIn(tokens));
  if (cache.size === MAX_CACHED) cache.clear();
  if (sql.length < MAX_CACHED_LENGTH) cache.set(sql, found);
  return found;
}

/** Whether `sql` only reads, so that a rollback would undo nothing of it. */
export function isPlainRead(sql: string): boolean {
  const statements = splitStatements(sql);
  const isRead = (tokens: string[]) =>
    READS.has(tokens[0] as string) && !tokens.some((token) => WRITES.has(token)) && functionsIn(tokens).length === 0;
  return statements.length > 0 && statements.every(({ tokens }) => isRead(tokens));
}

/** Whether `sql` may leave state on the connection that a rollback does not remove. Any function may take a lock. */
export function mayTakeSessionState(sql: string): boolean {
  return splitStatements(sql).some(
    ({ tokens }) =>
      OUTLASTS_ROLLBACK.has(tokens[0] as string) ||
      functionsIn(tokens).some((name) => !/^(?:set_config|nextval|pg_notify)$|_xact_/.test(name)),
  );
}

export function hasListen(sql: string): boolean {
  return /\blisten\b/i.test(sql) && splitStatements(sql).some(({ tokens }) => tokens[0] === 'listen');
}

function functionsIn(tokens: readonly string[]): string[] {
  return tokens.flatMap((token, index) => {
    const name = tokens[index + 1] === '(' ? nameIn(token) : undefined;
    if (!name) return [];
    const isQualified = tokens[index - 1] === '.';
    // After INTO or AS, the name is a table or an alias with a list of columns.
    const before = tokens[index - (isQualified ? 3 : 1)];
    return before === 'into' || before === 'as' || (!isQualified && HARMLESS.has(name)) ? [] : [name];
  });
}
