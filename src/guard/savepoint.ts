import type { Scope, Scopes } from './context.ts';
import type { Session } from './session.ts';

/** One query, or one call of `outbox.add` or `afterCommit`, with all that shows which code made it. */
export interface Call {
  /** Counts up from 1. */
  readonly id: number;
  readonly session: Session;
  readonly scopes: Scopes;
  /** Another query was in flight. */
  readonly overlaps: boolean;
  /** It came straight after the last answer, with no timer, I/O or other query in between. */
  readonly followsAnswer: boolean;
}

/** An `effect` is a message, a callback or a savepoint: the server has nothing of it to undo. */
export type Work = 'read' | 'write' | 'effect';

/**
 * A savepoint, and whether all the work since it is its own. A rollback undoes everything that came after a savepoint,
 * whoever sent it, so one that holds other work must not be rolled back.
 */
export class Savepoint {
  /** Its name on the server. No name is used twice, so a rollback cannot reach an earlier savepoint by mistake. */
  readonly name: string;
  /** The name that the handler gave it, or `undefined` if it stands in for BEGIN. */
  readonly label: string | undefined;
  readonly session: Session;
  readonly scope: Scope;
  /** How many effects the handler had added before it. */
  readonly effectsBefore: number;
  /** Other transactions wait for it, unless they are opened from within it. */
  holdsTurn: boolean;
  /** The id of the last call that was made before the server had answered. No such call comes from inside. */
  answeredAfter: number = Number.POSITIVE_INFINITY;
  /** The code inside carries `scope`, so a call without it comes from elsewhere. */
  isTracked: boolean;
  /** An earlier savepoint has the same label, so a rollback may be meant for that one. */
  isAmbiguous = false;
  #hasOtherWork = false;
  #hasWrite = false;
  /** Of the calls that were judged to be inside: for each mark, the id of the last one that carried it. */
  readonly #lastCallByMark = new Map<number, number>();

  constructor(name: string, label: string | undefined, session: Session, scope: Scope, effectsBefore: number) {
    this.name = name;
    this.label = label;
    this.session = session;
    this.scope = scope;
    this.effectsBefore = effectsBefore;
    this.holdsTurn = label === undefined || scope.isCallback;
    this.isTracked = scope.isCallback;
  }

  get isTransaction(): boolean {
    return this.label === undefined;
  }

  /**
   * Whether the code that made `call` runs inside this savepoint. For a callback, the async context says so exactly.
   * For SQL, the mark that BEGIN itself leaves proves nothing, since `Promise.all` hands it on to the next branch too.
   */
  contains({ scopes, followsAnswer }: Call): boolean {
    if (this.scope.isCallback) return scopes.has(this.scope);
    return (scopes.get(this.scope) ?? 0) > this.answeredAfter || followsAnswer;
  }

  /** Whether a transaction that `call` opens nests in this one. Otherwise it waits. */
  exemptsFromWaiting({ id, session, scopes }: Call): boolean {
    return (session === this.session && this.isTransaction) || (scopes.has(this.scope) && id > this.answeredAfter);
  }

  /**
   * Notes a call that is made while this savepoint is open, and says whether it is its own work. A write on another
   * connection would have outlived this one's rollback, so it is not, unless it `isNested` in a transaction inside this one.
   */
  note(call: Call, work: Work, isNested: boolean): boolean {
    const { isShared } = this.session;
    const { isCallback } = this.scope;
    const isOnSession = call.session === this.session;
    this.#hasWrite ||= work === 'write';
    if (isOnSession) this.isTracked = call.scopes.has(this.scope);
    if (isOnSession && !isShared && (this.isTransaction || (!isCallback && !call.overlaps))) return true;

    const isOwn = this.contains(call) && (isShared || isOnSession || isNested || work !== 'write');
    // A read loses nothing by a rollback, but it may have seen a write that the rollback takes away.
    if (!isOwn) this.#hasOtherWork ||= work !== 'read' || this.#hasWrite;
    else if (!isCallback) this.#lastCallByMark.set(call.scopes.get(this.scope) ?? 0, call.id);
    return isOwn;
  }

  canRollBack(call: Call): boolean {
    if (this.#hasOtherWork) return false;
    if (this.#lastCallByMark.size === 0 && !(this.isAmbiguous && this.session.isShared)) return true;
    // All that this code has called since its last mark carries that mark. A call without it was another branch's.
    const mark = call.scopes.get(this.scope) ?? 0;
    return this.contains(call) && [...this.#lastCallByMark].every(([carried, id]) => id <= mark || carried >= mark);
  }

  /** PostgreSQL keeps a savepoint that has been rolled back to, with nothing in it. */
  noteRollback(): void {
    this.#hasOtherWork = false;
    this.#lastCallByMark.clear();
    this.holdsTurn = false;
    if (this.scope.isCallback) this.scope.rolledBack = { sessionId: this.session.id, isShared: this.session.isShared };
  }
}
