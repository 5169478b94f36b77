// Makes the sessions of a handler wait for each other's locks. They share a connection, so PostgreSQL would let each
// through the others' locks, and one branch could overwrite what another has read FOR UPDATE.

import {
  advisoryLockKey,
  isLockTable,
  namesAdvisoryLock,
  namesAnyTable,
  releasesSessionLock,
  releasesSharedLock,
  tablesLockedBy,
  takesSessionLock,
  triesAdvisoryLock,
} from '../../sql-text/locks.ts';
import { isPlainRead } from '../../sql-text/side-effects.ts';
import type { Call, Savepoint } from '../savepoint.ts';
import type { QueryDetails, Session } from '../session.ts';

// A held lock is a string: a table's name, or one of these three. A row lock counts for its whole table.

/** Starts the name of an advisory lock, to keep it apart from any table's. */
const ADVISORY_PREFIX = ' ';
/** Held by a READ ONLY transaction, during which the server would reject another session's write. */
const ALL_TABLES = '*';
/** Held along with a table's name after LOCK TABLE, which blocks an INSERT too, unlike a row lock. */
const BLOCKS_INSERTS = '+';

interface SessionLocks {
  /** The locks that end with `transaction`. */
  readonly transactionLevel: Set<string>;
  /** Session-level advisory locks. PostgreSQL counts these, so a lock that was taken twice is listed twice. */
  readonly sessionLevel: string[];
  transaction?: Savepoint | undefined;
}

/** The locks that each session from the application's pool would hold, if it had a connection of its own. */
export class HeldLocks {
  readonly #bySession = new Map<Session, SessionLocks>();

  /** Records the locks that a statement takes or releases. `transaction` is the one that `session` has open. */
  record(session: Session, transaction: Savepoint | undefined, sql: string, { values }: QueryDetails): void {
    if (session.kind !== 'instance' || releasesSharedLock(sql)) return;
    if (releasesSessionLock(sql)) {
      const { sessionLevel } = this.#locksOf(session, transaction);
      const index = sessionLevel.lastIndexOf(advisoryName(sql, values));
      // An unlock whose arguments are written differently, or pg_advisory_unlock_all, releases all the session's locks.
      if (index < 0) sessionLevel.length = 0;
      else sessionLevel.splice(index, 1);
      return;
    }
    if (takesSessionLock(sql) && namesAdvisoryLock(sql)) {
      this.#locksOf(session, transaction).sessionLevel.push(advisoryName(sql, values));
    }
    if (!transaction) return;
    const hold = (name: string) => this.#locksOf(session, transaction).transactionLevel.add(name);
    if (isLockTable(sql)) hold(BLOCKS_INSERTS);
    if (namesAdvisoryLock(sql) && !takesSessionLock(sql)) hold(advisoryName(sql, values));
    for (const table of tablesLockedBy(sql)) hold(table);
  }

  recordReadOnly(session: Session, transaction: Savepoint | undefined): void {
    if (!transaction || session.kind !== 'instance') return;
    this.#locksOf(session, transaction).transactionLevel.add(ALL_TABLES);
  }

  hasSessionLock(session: Session): boolean {
    return Boolean(this.#bySession.get(session)?.sessionLevel.length);
  }

  releaseSessionLocks(session: Session): void {
    this.#bySession.get(session)?.sessionLevel.splice(0);
  }

  /** Whether PostgreSQL would make this statement wait for another session, if each had a connection of its own. */
  mustWait(call: Call, sql: string, details: QueryDetails): boolean {
    if (this.#bySession.size === 0 || triesAdvisoryLock(sql) || releasesSessionLock(sql)) return false;
    return [...this.#locksOfOthers(call.session)].some(
      ({ names, transaction }) => !transaction?.exemptsFromWaiting(call) && conflicts(names, sql, details),
    );
  }

  /** Whether `sql` tries for a lock that another session holds. PostgreSQL would answer true, where false is right. */
  triesHeldLock(call: Call, sql: string, { values }: QueryDetails): boolean {
    if (this.#bySession.size === 0 || !triesAdvisoryLock(sql) || !namesAdvisoryLock(sql)) return false;
    return [...this.#locksOfOthers(call.session)].some(({ names }) => names.has(advisoryName(sql, values)));
  }

  /** Also forgets the locks of transactions that have ended. */
  *#locksOfOthers(own: Session): Generator<{ names: Set<string>; transaction: Savepoint | undefined }> {
    for (const [session, { transactionLevel, sessionLevel, transaction }] of this.#bySession) {
      if (transaction?.scope.state !== 'open') transactionLevel.clear();
      if (transactionLevel.size + sessionLevel.length === 0) this.#bySession.delete(session);
      else if (session !== own) yield { names: new Set([...transactionLevel, ...sessionLevel]), transaction };
    }
  }

  #locksOf(session: Session, transaction: Savepoint | undefined): SessionLocks {
    const locks = this.#bySession.get(session) ?? { transactionLevel: new Set(), sessionLevel: [] };
    if (locks.transaction !== transaction) locks.transactionLevel.clear();
    locks.transaction = transaction;
    this.#bySession.set(session, locks);
    return locks;
  }
}

function conflicts(held: ReadonlySet<string>, sql: string, { values, isRead }: QueryDetails): boolean {
  if (namesAdvisoryLock(sql)) return held.has(advisoryName(sql, values));
  if (isRead ?? isPlainRead(sql)) return false;
  // An ORM's write that comes without its SQL could be to any table.
  if (sql === '') return [...held].some((name) => !name.startsWith(ADVISORY_PREFIX));
  return held.has(ALL_TABLES) || namesAnyTable(sql, held, held.has(BLOCKS_INSERTS));
}

function advisoryName(sql: string, values: unknown): string {
  return ADVISORY_PREFIX + advisoryLockKey(sql, values);
}
