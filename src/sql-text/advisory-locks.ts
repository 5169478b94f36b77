// Which advisory locks a piece of SQL takes or releases, judged by its text. A lock that a function takes is not seen.

const EXCLUSIVE_ADVISORY_CALL = /pg_(?:try_)?advisory_(?:xact_)?(?:un)?lock(?!_shared|_all)/i;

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
