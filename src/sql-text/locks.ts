// Which locks a piece of SQL takes or releases, judged by its text. A lock that a function takes is not seen.

import { nameIn, splitStatements } from './tokens.ts';

const EXCLUSIVE_ADVISORY_CALL = /pg_(?:try_)?advisory_(?:xact_)?(?:un)?lock(?!_shared|_all)/i;
const LOCKS_ROWS_OR_TABLE = /\bfor\s+(?:no\s+key\s+)?(?:update|share)\b|^\s*lock\b/i;
const WORDS_BEFORE_TABLE = new Set(['from', 'join', 'lock', 'table']);

/** Whether `sql` takes an advisory lock that outlasts its transaction, shared or exclusive. */
export function takesSessionLock(sql: string): boolean {
  return /pg_(?:try_)?advisory_lock/i.test(sql);
}

export function releasesSessionLock(sql: string): boolean {
  return /pg_advisory_unlock/i.test(sql);
}

export function releasesSharedLock(sql: string): boolean {
  return /pg_advisory_unlock_shared/i.test(sql);
}

/** Whether `sql` calls a `pg_try_advisory_…` function, which answers false instead of waiting. */
export function triesAdvisoryLock(sql: string): boolean {
  return /pg_try_advisory/i.test(sql);
}

/** Whether `sql` takes, tries or releases a particular exclusive advisory lock. */
export function namesAdvisoryLock(sql: string): boolean {
  return EXCLUSIVE_ADVISORY_CALL.test(sql);
}

/**
 * Text that identifies the advisory lock in `sql`: the call's arguments and the parameters. If a FROM supplies the
 * arguments, the whole query identifies the lock instead.
 */
export function advisoryLockKey(sql: string, values: unknown): string {
  const call = sql.slice(sql.search(EXCLUSIVE_ADVISORY_CALL)).replace(EXCLUSIVE_ADVISORY_CALL, '');
  const key = /\bfrom\b/i.test(call) ? sql.replace(EXCLUSIVE_ADVISORY_CALL, '') : call.slice(0, call.lastIndexOf(')'));
  return `${key} ${[values ?? []].flat().map(String)}`;
}

export function isLockTable(sql: string): boolean {
  return /^\s*lock\b/i.test(sql);
}

/** The tables that `sql` locks, or reads FOR UPDATE or FOR SHARE. The names have no schema. */
export function tablesLockedBy(sql: string): string[] {
  if (!LOCKS_ROWS_OR_TABLE.test(sql)) return [];
  return splitStatements(sql).flatMap(({ tokens }) =>
    tokens.flatMap((token, index) => {
      if (!WORDS_BEFORE_TABLE.has(token)) return [];
      const name = tokens[index + (tokens[index + 2] === '.' ? 3 : 1)] ?? '';
      return WORDS_BEFORE_TABLE.has(name) ? [] : (nameIn(name) ?? []);
    }),
  );
}

/** Whether `sql` names any of `tables`. An INSERT that cannot update a row counts only with `includeInserts`. */
export function namesAnyTable(sql: string, tables: ReadonlySet<string>, includeInserts: boolean): boolean {
  const counts = (tokens: string[]) => includeInserts || tokens[0] !== 'insert' || tokens.includes('update');
  return splitStatements(sql).some(
    ({ tokens }) => counts(tokens) && tokens.some((token) => tables.has(nameIn(token) ?? '')),
  );
}
