// Makes the sessions of a handler wait for each other's locks. They share a connection, so PostgreSQL would let each
// through the others' locks, and one branch could overwrite what another has read FOR UPDATE.

import {
  advisoryLockKey,
  namesAdvisoryLock,
  releasesSessionLock,
  releasesSharedLock,
  takesSessionLock,
  triesAdvisoryLock,
} from '../../sql-text/advisory-locks.ts';
import { isPlainRead } from '../../sql-text/side-effects.ts';
import { explicitLocksIn, locksConflict, type TableLock, tableLocksIn } from '../../sql-text/table-locks.ts';
import type { Call, Savepoint } from '../savepoint.ts';
import type { QueryDetails, Session } from '../session.ts';

/** The locks that end with a transaction. */
interface TransactionLocks {
  readonly advisory: Set<string>;
  readonly tables: TableLock[];
  /** During a READ ONLY transaction, the server would reject another session's write. */
  isReadOnly: boolean;
}

interface SessionLocks {
  /** Session-level advisory locks. PostgreSQL counts these, so a lock that was taken twice is listed twice. */
  readonly sessionLevel: string[];
  transaction?: Savepoint | undefined;
  transactionLevel?: TransactionLocks | undefined;
}

/** The locks that each session from the application's pool would hold, if it had a connection of its own. */
export class HeldLocks {
  readonly #bySession = new Map<Session, SessionLocks>();

  /** Records the locks that a statement takes or releases. `transaction` is the one that `session` has open. */
  record(session: Session, transaction: Savepoint | undefined, sql: string, { values }: QueryDetails): void {
    if (session.kind !== 'instance') return;
    if (transaction) {
      for (const lock of explicitLocksIn(sql)) {
        const { tables } = this.#transactionLocksOf(session, transaction);
        if (!tables.some(({ table, strength }) => table === lock.table && strength >= lock.strength)) tables.push(lock);
      }
    }
    if (releasesSharedLock(sql)) return;
    if (releasesSessionLock(sql)) {
      const { sessionLevel } = this.#locksOf(session, transaction);
      const index = sessionLevel.lastIndexOf(advisoryLockKey(sql, values));
      // An unlock whose arguments are written differently, or pg_advisory_unlock_all, releases all the session's locks.
      if (index < 0) sessionLevel.length = 0;
      else sessionLevel.splice(index, 1);
    } else if (namesAdvisoryLock(sql)) {
      if (takesSessionLock(sql)) this.#locksOf(session, transaction).sessionLevel.push(advisoryLockKey(sql, values));
      else if (transaction) this.#transactionLocksOf(session, transaction).advisory.add(advisoryLockKey(sql, values));
    }
  }

  recordReadOnly(session: Session, transaction: Savepoint | undefined): void {
    if (transaction && session.kind === 'instance') this.#transactionLocksOf(session, transaction).isReadOnly = true;
  }

  hasSessionLock(session: Session): boolean {
    return Boolean(this.#bySession.get(session)?.sessionLevel.length);
  }

  releaseSessionLocks(session: Session): void {
    this.#bySession.get(session)?.sessionLevel.splice(0);
  }

  /** Whether PostgreSQL would make this statement wait for another session, if each had a connection of its own. */
  mustWait(call: Call, sql: string, details: QueryDetails, hasControl: boolean): boolean {
    if (this.#bySession.size === 0) return false;
    return [...this.#locksOfOthers(call.session)].some(
      (held) => !held.transaction?.exemptsFromWaiting(call) && conflicts(held, sql, details, hasControl),
    );
  }

  /** Whether `sql` tries for a lock that another session holds. PostgreSQL would answer true, where false is right. */
  triesHeldLock(call: Call, sql: string, { values }: QueryDetails): boolean {
    if (this.#bySession.size === 0 || !triesAdvisoryLock(sql) || !namesAdvisoryLock(sql)) return false;
    return [...this.#locksOfOthers(call.session)].some((held) => holds(held, sql, values));
  }

  /** Also forgets the locks of transactions that have ended. */
  *#locksOfOthers(own: Session): Generator<SessionLocks> {
    for (const [session, locks] of this.#bySession) {
      if (locks.transaction?.scope.state !== 'open') locks.transactionLevel = undefined;
      if (!locks.transactionLevel && locks.sessionLevel.length === 0) this.#bySession.delete(session);
      else if (session !== own) yield locks;
    }
  }

  #locksOf(session: Session, transaction: Savepoint | undefined): SessionLocks {
    const locks = this.#bySession.get(session) ?? { sessionLevel: [] };
    if (locks.transaction !== transaction) locks.transactionLevel = undefined;
    locks.transaction = transaction;
    this.#bySession.set(session, locks);
    return locks;
  }

  #transactionLocksOf(session: Session, transaction: Savepoint): TransactionLocks {
    const locks = this.#locksOf(session, transaction);
    locks.transactionLevel ??= { advisory: new Set(), tables: [], isReadOnly: false };
    return locks.transactionLevel;
  }
}

function conflicts(held: SessionLocks, sql: string, { values, isRead }: QueryDetails, hasControl: boolean): boolean {
  const neverWaitsForAdvisory = triesAdvisoryLock(sql) || releasesSessionLock(sql);
  if (!neverWaitsForAdvisory && namesAdvisoryLock(sql) && holds(held, sql, values)) return true;
  if (!held.transactionLevel) return false;
  const { tables, isReadOnly } = held.transactionLevel;
  // READ ONLY allows transaction control and advisory locks, although neither is a plain read.
  const isAllowed = hasControl || neverWaitsForAdvisory || namesAdvisoryLock(sql);
  if (isReadOnly && !isAllowed && !(isRead ?? isPlainRead(sql))) return true;
  if (tables.length === 0) return false;
  // An ORM's write that comes without its SQL could be to any table.
  if (sql === '') return !isRead;
  return tableLocksIn(sql).some((wanted) => tables.some((lock) => locksConflict(lock, wanted)));
}

/** Whether the advisory lock that `sql` names is among a session's locks. */
function holds({ sessionLevel, transactionLevel }: SessionLocks, sql: string, values: unknown): boolean {
  const key = advisoryLockKey(sql, values);
  return sessionLevel.includes(key) || Boolean(transactionLevel?.advisory.has(key));
}
