import { nameIn, splitStatements } from './tokens.ts';

// What a piece of SQL may do, judged by its text. Where the text cannot tell, the answer is the cautious one.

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

/** Every joined query is asked this, and most are sent again and again. */
const calledIn = new Map<string, readonly string[]>();
const MAX_REMEMBERED = 500;
const MAX_REMEMBERED_LENGTH = 2000;

/** The functions that it calls, apart from harmless built-in ones. */
export function functionsCalledIn(sql: string): readonly string[] {
  let found = calledIn.get(sql);
  if (found) return found;
  found = splitStatements(sql).flatMap(({ tokens }) => functionsIn(tokens));
  if (calledIn.size === MAX_REMEMBERED) calledIn.clear();
  if (sql.length < MAX_REMEMBERED_LENGTH) calledIn.set(sql, found);
  return found;
}

/** Whether a rollback would have nothing of it to undo. */
export function isPlainRead(sql: string): boolean {
  const statements = splitStatements(sql);
  const isRead = (tokens: string[]) =>
    READS.has(tokens[0] as string) && !tokens.some((token) => WRITES.has(token)) && functionsIn(tokens).length === 0;
  return statements.length > 0 && statements.every(({ tokens }) => isRead(tokens));
}

/** Whether it may leave something on the connection that a rollback does not remove. Any function may take a lock. */
export function mayTakeSessionState(sql: string): boolean {
  return splitStatements(sql).some(
    ({ tokens }) =>
      OUTLASTS_ROLLBACK.has(tokens[0] as string) ||
      functionsIn(tokens).some((name) => !/^(?:set_config|nextval|pg_notify)$|_xact_/.test(name)),
  );
}

export function takesSessionLock(sql: string): boolean {
  return /pg_(?:try_)?advisory_lock/i.test(sql);
}

export function releasesSessionLock(sql: string): boolean {
  return /pg_advisory_unlock/i.test(sql);
}

export function listens(sql: string): boolean {
  return /\blisten\b/i.test(sql) && splitStatements(sql).some(({ tokens }) => tokens[0] === 'listen');
}

function functionsIn(tokens: readonly string[]): string[] {
  return tokens.flatMap((token, index) => {
    const name = tokens[index + 1] === '(' ? nameIn(token) : undefined;
    if (!name) return [];
    const isQualified = tokens[index - 1] === '.';
    // A table or an alias with a list of columns.
    const before = tokens[index - (isQualified ? 3 : 1)];
    return before === 'into' || before === 'as' || (!isQualified && HARMLESS.has(name)) ? [] : [name];
  });
}
