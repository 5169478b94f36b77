// Turns a handler's transaction control into savepoint commands. No BEGIN, COMMIT or ROLLBACK of the handler's reaches
// the server, so the handler can neither commit the event early nor go on outside its transaction.

import type { Control } from '../sql-text/transaction-control.ts';
import type { Scope } from './context.ts';
import { type Isolation, isolationProblem } from './isolation.ts';
import { type Call, Savepoint, type WorkKind } from './savepoint.ts';
import type { Session } from './session.ts';

/** Sent for a control that needs nothing from the server, since the library still awaits an answer. */
const NO_OP = 'SELECT WHERE false';

const FORBIDDEN_CONTROL =
  "The handler sent transaction control that a savepoint cannot stand in for. It is in the event's transaction " +
  'already: send a plain BEGIN, COMMIT or ROLLBACK, or run this in outsideTransaction.';
const UNSAFE_ROLLBACK =
  'A rollback in the handler could undo work that ran alongside it, so the attempt fails instead. Await the ' +
  'transaction before other work, and send its queries through it. A write that must survive needs outsideTransaction.';
const WORK_AFTER_ROLLBACK =
  "A nested transaction's work went on after its rollback. Let all of it settle before throwing.";

/** Numbers the savepoints across all handlers, since the handlers of a batch share a transaction. */
let savepointCount = 0;

/** The savepoints that a handler has open, oldest first. */
export class Savepoints {
  readonly open: Savepoint[] = [];
  readonly #commitActions: unknown[];
  readonly #isolation: Isolation;
  readonly #refuse: (problem: string) => Error;

  constructor(commitActions: unknown[], isolation: Isolation, refuse: (problem: string) => Error) {
    this.#commitActions = commitActions;
    this.#isolation = isolation;
    this.#refuse = refuse;
  }

  /** The innermost active transaction, for which a new one must wait. */
  get activeTransaction(): Savepoint | undefined {
    return this.open.findLast(({ blocksOtherTransactions }) => blocksOtherTransactions);
  }

  /** The savepoint that stands in for the BEGIN which is open on `session`. */
  transactionOf(session: Session): Savepoint | undefined {
    return this.open.find((savepoint) => savepoint.session === session && savepoint.replacesBegin);
  }

  /**
   * Records work that is about to be done. Throws if a callback left that work running when it was rolled back, since
   * half of the callback would commit. `kindOf` parses SQL, so it is called only if a savepoint is open.
   */
  recordWork(call: Call, kindOf: () => WorkKind): void {
    for (const { rolledBack } of call.scopes.keys()) {
      if (!rolledBack) continue;
      if (rolledBack.isShared || rolledBack.sessionId === call.session.id || call.session.kind === 'commitActions') {
        throw this.#refuse(WORK_AFTER_ROLLBACK);
      }
    }
    if (this.open.length > 0) this.#recordInOpenSavepoints(call, kindOf());
  }

  /**
   * Applies `control` to the list, and returns the SQL to send instead. `scope` is for the savepoint that it may open.
   */
  apply(control: Control, call: Call, scope: Scope): string {
    const problem =
      control.kind === 'forbidden' ? FORBIDDEN_CONTROL : isolationProblem(control.isolation, this.#isolation);
    if (problem) throw this.#refuse(problem);
    // SET TRANSACTION. Its isolation level has just been checked, and statement-runner.ts sends any READ ONLY.
    if (control.kind === 'set') return NO_OP;
    if (control.kind === 'begin' || control.kind === 'savepoint') return this.#push(control.name, call, scope);

    const { session } = call;
    const index = this.open.findLastIndex((open) => open.session === session && open.givenName === control.name);
    if (index >= 0) return control.kind.startsWith('rollback') ? this.#rollBack(index, call) : this.#release(index);
    if (control.name) throw this.#refuse('The handler sent the name of a savepoint that it does not have open.');
    // Code with a client of its own often sends a ROLLBACK to be sure, and PostgreSQL only warns.
    if (!session.isShared) return NO_OP;
    const command = control.kind.toUpperCase();
    throw this.#refuse(`The handler sent ${command} without a BEGIN. Return to commit; throw to roll back.`);
  }

  #recordInOpenSavepoints(call: Call, work: WorkKind): void {
    // The work of a transaction that is nested in another is the outer one's too.
    let isNested = false;
    for (const savepoint of this.open.toReversed()) {
      const isOwn = savepoint.recordCall(call, work, isNested);
      isNested ||= isOwn && savepoint.blocksOtherTransactions && !savepoint.scope.isImplicit;
    }
  }

  #push(givenName: string | undefined, call: Call, scope: Scope): string {
    const { session } = call;
    const hasDuplicateName = this.open.some((open) => open.session === session && open.givenName === givenName);
    if (hasDuplicateName && !givenName)
      throw this.#refuse('The handler sent BEGIN inside its own BEGIN. Run them one at a time.');
    this.#recordInOpenSavepoints(call, 'other');
    const savepoint = new Savepoint(
      `hookonce_${++savepointCount}`,
      givenName,
      session,
      scope,
      this.#commitActions.length,
    );
    savepoint.hasDuplicateName = hasDuplicateName;
    scope.state = 'open';
    this.open.push(savepoint);
    return `SAVEPOINT ${savepoint.serverName}`;
  }

  #release(index: number): string {
    const { serverName, session } = this.open[index] as Savepoint;
    const later = this.#removeFrom(index).slice(1);
    const others = later.filter((savepoint) => savepoint.session !== session || savepoint.blocksOtherTransactions);
    // RELEASE also ends all later savepoints. If any is another session's, or a transaction that may yet roll back,
    // send no RELEASE: a savepoint that stays on the server commits with the event just the same.
    for (const { scope } of others) scope.state = 'open';
    this.open.push(...others);
    return others.length > 0 ? NO_OP : `RELEASE SAVEPOINT ${serverName}`;
  }

  #rollBack(index: number, call: Call): string {
    const savepoint = this.open[index] as Savepoint;
    const isSafe = savepoint.isRollbackSafe(call);
    const later = this.#removeFrom(savepoint.replacesBegin ? index : index + 1);
    savepoint.recordRollback();
    // An unsafe rollback fails the attempt but is still sent, so the handler gets the error that made it roll back.
    if (!isSafe || later.some(({ blocksOtherTransactions }) => blocksOtherTransactions)) this.#refuse(UNSAFE_ROLLBACK);
    this.#commitActions.length = savepoint.commitActionsBefore;
    return `ROLLBACK TO SAVEPOINT ${savepoint.serverName}`;
  }

  #removeFrom(index: number): Savepoint[] {
    const removed = this.open.splice(index);
    for (const { scope } of removed) scope.state = 'ended';
    return removed;
  }
}
