import type { Scope } from './context.ts';
import type { Failure } from './failure.ts';
import type { Call } from './savepoint.ts';
import type { Savepoints } from './savepoints.ts';

export interface Queued {
  readonly call: Call;
  /** Set if it opens a transaction, which must wait for its turn: by a library's callback, or as plain SQL. */
  readonly opens?: 'callback' | 'sql' | undefined;
  /** The scope of the savepoint that it opens. */
  readonly scope?: Scope | undefined;
  /** Whether it must wait for a lock that another session holds. */
  isLockedOut?(): boolean;
  /** Whether its session holds an advisory lock. */
  holdsLock?(): boolean;
  /** Returns true if it has taken the connection, and then calls `done` when that is free again. */
  start(done: () => void): boolean;
  reject?(error: unknown): void;
}

/**
 * Some ways to open a transaction leave no mark on the code inside it. If such a transaction is idle for this long, it
 * may be awaiting the one that waits for it, so that one is nested in it.
 */
const UNTRACKED_IDLE_MS = 250;

/** Gives the connection to one statement at a time, in the order of the calls. A transaction waits for its turn. */
export class StatementQueue {
  readonly #savepoints: Savepoints;
  readonly #failure: Failure;
  readonly #onIdle: () => void;
  readonly #waiting = new Set<Queued>();
  #timer: ReturnType<typeof setTimeout> | undefined;
  isBusy = false;

  constructor(savepoints: Savepoints, failure: Failure, onIdle: () => void) {
    this.#savepoints = savepoints;
    this.#failure = failure;
    this.#onIdle = onIdle;
  }

  get hasWaiting(): boolean {
    return this.#waiting.size > 0;
  }

  add(queued: Queued): void {
    this.#waiting.add(queued);
    this.advance();
  }

  /** Takes out the statements that have not been sent, or those of them that `matches`, for the caller to reject. */
  remove(matches: (queued: Queued) => boolean = () => true): Queued[] {
    clearTimeout(this.#timer);
    if (this.#waiting.size === 0) return [];
    return [...this.#waiting].filter((queued) => matches(queued) && this.#waiting.delete(queued));
  }

  /** Starts what can start. */
  advance(): void {
    while (!this.isBusy) {
      const queued = this.#findNext();
      if (!queued) break;
      this.#start(queued);
    }
    if (!this.isBusy) this.#onIdle();
  }

  #findNext(): Queued | undefined {
    clearTimeout(this.#timer);
    const holder = this.#savepoints.turnHolder;
    // After an SQL error the server refuses everything, until that transaction has rolled back.
    const failed = this.#failure.exists && !this.#failure.isFinal && !holder?.session.isShared ? holder : undefined;
    const blocked = new Map<unknown, Scope | undefined>();
    let mayBeInside: Queued | undefined;
    let firstWithLock: Queued | undefined;
    let isHolderLockedOut = false;
    for (const queued of this.#waiting) {
      const { call, opens } = queued;
      const { session } = call;
      if (blocked.has(session)) {
        // The holder's own code shares `tx` with the BEGIN that waits for it, and so must get past that.
        const begin = blocked.get(session);
        if (begin && holder?.exemptsFromWaiting(call) && !call.scopes.has(begin)) return queued;
      } else if (opens && holder && !holder.exemptsFromWaiting(call)) {
        // A callback waits for its BEGIN to be answered. SQL may have been sent without waiting, and must stay in order.
        if (opens === 'sql') blocked.set(session, queued.scope);
        if (queued.holdsLock?.()) firstWithLock ??= queued;
        if (!holder.isTracked && call.id > holder.answeredAfter) mayBeInside ??= queued;
      } else if (queued.isLockedOut?.()) {
        isHolderLockedOut ||= session === holder?.session;
        // On a shared session, the next statement may be from the code that holds the lock.
        if (!session.isShared) blocked.set(session, undefined);
      } else if (failed && failed.session !== session && session.kind !== 'effects') {
        mayBeInside ??= queued;
      } else {
        return queued;
      }
    }
    // The lock that the holder waits for may be held by a session that waits for the turn.
    if (isHolderLockedOut) mayBeInside ??= firstWithLock;
    if (mayBeInside) this.#timer = setTimeout((queued) => this.#startAnyway(queued), UNTRACKED_IDLE_MS, mayBeInside);
    return undefined;
  }

  #startAnyway(queued: Queued): void {
    this.#start(queued);
    this.advance();
  }

  #start(queued: Queued): void {
    this.#waiting.delete(queued);
    this.isBusy = queued.start(() => {
      this.isBusy = false;
      this.advance();
    });
  }
}
