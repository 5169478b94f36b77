import { isPlainRead, releasesSessionLock, takesSessionLock } from '../../sql-text/side-effects.ts';
import { nameIn, splitStatements } from '../../sql-text/tokens.ts';
import type { Call, Savepoint } from '../savepoint.ts';
import type { QueryDetails, Session } from '../session.ts';

const ADVISORY = /pg_(?:try_)?advisory_(?:xact_)?(?:un)?lock(?!_shared|_all)/i;
const TRIES = /pg_try_advisory/i;
const LOCKS_ROWS = /\bfor\s+(?:no\s+key\s+)?(?:update|share)\b|^\s*lock\b/i;
const LOCKS_TABLE = /^\s*lock\b/i;
const BEFORE_TABLE = new Set(['from', 'join', 'lock', 'table']);

/** Stands for every table: a READ ONLY transaction would turn down another session's write. */
const ALL_TABLES = '*';

/** Held along with a table's name after LOCK TABLE, which keeps out an INSERT too, unlike a row lock. */
const NEW_ROWS = '+';

interface Held {
  /** Tables in which it has locked rows, and advisory locks. They end with the transaction. */
  readonly byTransaction: Set<string>;
  /** Once for each time that it took one. */
  readonly bySession: string[];
  transaction?: Savepoint | undefined;
}

/**
 * Locks between the sessions of one handler. They share a connection, so PostgreSQL would let each through the others'
 * locks, and one branch could overwrite what another has read FOR UPDATE. A row lock counts for its whole table here.
 */
export class HeldLocks {
  readonly #held = new Map<Session, Held>();

  /** Notes the locks that a statement takes or gives up. `transaction` is the one that its session has open. */
  note(session: Session, transaction: Savepoint | undefined, sql: string, { values }: QueryDetails): void {
    if (session.kind !== 'instance') return;
    if (/pg_advisory_unlock_shared/i.test(sql)) return;
    if (releasesSessionLock(sql)) {
      const { bySession } = this.#of(session, transaction);
      const index = bySession.lastIndexOf(advisoryName(sql, values));
      // An unlock whose arguments are written differently, or pg_advisory_unlock_all, counts for all of its locks.
      bySession.splice(Math.max(index, 0), index < 0 ? bySession.length : 1);
      return;
    }
    if (takesSessionLock(sql) && ADVISORY.test(sql)) {
      this.#of(session, transaction).bySession.push(advisoryName(sql, values));
    }
    if (!transaction) return;
    if (LOCKS_TABLE.test(sql)) this.#of(session, transaction).byTransaction.add(NEW_ROWS);
    if (ADVISORY.test(sql) && !takesSessionLock(sql))
      this.#of(session, transaction).byTransaction.add(advisoryName(sql, values));
    for (const table of LOCKS_ROWS.test(sql) ? tablesIn(sql) : [])
      this.#of(session, transaction).byTransaction.add(table);
  }

  noteReadOnly(session: Session, transaction: Savepoint | undefined): void {
    if (transaction && session.kind === 'instance') this.#of(session, transaction).byTransaction.add(ALL_TABLES);
  }

  hasSessionLock(session: Session): boolean {
    return Boolean(this.#held.get(session)?.bySession.length);
  }

  release(session: Session): void {
    this.#held.get(session)?.bySession.splice(0);
  }

  /** Whether PostgreSQL would make this statement wait for another session, if each had a connection of its own. */
  blocks(call: Call, sql: string, details: QueryDetails): boolean {
    return (
      this.#held.size > 0 && !TRIES.test(sql) && !releasesSessionLock(sql) && this.#isHeldAgainst(call, sql, details)
    );
  }

  /** Whether it tries for a lock that another session holds. PostgreSQL would answer true, and should answer false. */
  wouldFailToTake(call: Call, sql: string, { values }: QueryDetails): boolean {
    if (this.#held.size === 0 || !TRIES.test(sql) || !ADVISORY.test(sql)) return false;
    return [...this.#locksOfOthers(call.session)].some(({ names }) => names.has(advisoryName(sql, values)));
  }

  #isHeldAgainst(call: Call, sql: string, details: QueryDetails): boolean {
    // Code that is known to be inside the transaction would wait for ever, so it goes ahead.
    return [...this.#locksOfOthers(call.session)].some(
      ({ names, transaction }) => !transaction?.encloses(call) && conflicts(names, sql, details),
    );
  }

  *#locksOfOthers(own: Session): Generator<{ names: Set<string>; transaction: Savepoint | undefined }> {
    for (const [session, { byTransaction, bySession, transaction }] of this.#held) {
      if (transaction?.scope.state !== 'open') byTransaction.clear();
      if (byTransaction.size + bySession.length === 0) this.#held.delete(session);
      else if (session !== own) yield { names: new Set([...byTransaction, ...bySession]), transaction };
    }
  }

  #of(session: Session, transaction: Savepoint | undefined): Held {
    const held = this.#held.get(session) ?? { byTransaction: new Set(), bySession: [] };
    if (held.transaction !== transaction) held.byTransaction.clear();
    held.transaction = transaction;
    this.#held.set(session, held);
    return held;
  }
}

function conflicts(held: ReadonlySet<string>, sql: string, { values, isRead }: QueryDetails): boolean {
  if (ADVISORY.test(sql)) return held.has(advisoryName(sql, values));
  if (isRead ?? isPlainRead(sql)) return false;
  // An ORM's operation comes without its SQL.
  if (sql === '') return [...held].some((name) => !name.startsWith(' '));
  if (held.has(ALL_TABLES)) return true;
  // A row lock cannot be on a new row.
  const mayChangeRows = (tokens: string[]) => held.has(NEW_ROWS) || tokens[0] !== 'insert' || tokens.includes('update');
  return splitStatements(sql).some(
    ({ tokens }) => mayChangeRows(tokens) && tokens.some((token) => held.has(nameIn(token) ?? '')),
  );
}

/**
 * Two advisory locks count as one if they have the same arguments, or come from the same query. The leading space keeps
 * the name apart from any table's.
 */
function advisoryName(sql: string, values: unknown): string {
  const call = sql.slice(sql.search(ADVISORY)).replace(ADVISORY, '');
  const key = /\bfrom\b/i.test(call) ? sql.replace(ADVISORY, '') : call.slice(0, call.lastIndexOf(')'));
  return ` ${key} ${[values ?? []].flat().map(String)}`;
}

function tablesIn(sql: string): string[] {
  return splitStatements(sql).flatMap(({ tokens }) =>
    tokens.flatMap((token, index) => {
      if (!BEFORE_TABLE.has(token)) return [];
      const name = tokens[index + (tokens[index + 2] === '.' ? 3 : 1)] ?? '';
      return BEFORE_TABLE.has(name) ? [] : (nameIn(name) ?? []);
    }),
  );
}
