import type { Control } from '../sql-text/transaction-control.ts';
import type { Scope } from './context.ts';
import { type Isolation, isolationProblem } from './isolation.ts';
import { type Call, Savepoint, type Work } from './savepoint.ts';
import type { Session } from './session.ts';

const NO_OP = 'SELECT WHERE false';

const FORBIDDEN =
  "The handler sent transaction control that a savepoint cannot stand in for. It is in the event's transaction " +
  'already: send a plain BEGIN, COMMIT or ROLLBACK, or run this in outsideTransaction.';
const ALONGSIDE =
  'A rollback in the handler could undo work that ran alongside it, so the attempt fails instead. Await the ' +
  'transaction before other work, and send its queries through it. A write that must survive needs outsideTransaction.';
const OUTLIVED = "A nested transaction's work went on after its rollback. Let all of it settle before throwing.";

/** Counts across handlers, since those of a batch share a transaction. */
let lastName = 0;

/** The savepoints that are open, oldest first. One stands in for each transaction that a handler's code opens. */
export class Savepoints {
  readonly open: Savepoint[] = [];
  readonly #effects: unknown[];
  readonly #isolation: Isolation;
  readonly #refuse: (problem: string) => Error;

  constructor(effects: unknown[], isolation: Isolation, refuse: (problem: string) => Error) {
    this.#effects = effects;
    this.#isolation = isolation;
    this.#refuse = refuse;
  }

  /** The innermost savepoint that others wait for. */
  get turnHolder(): Savepoint | undefined {
    return this.open.findLast(({ holdsTurn }) => holdsTurn);
  }

  transactionOf(session: Session): Savepoint | undefined {
    return this.open.find((savepoint) => savepoint.session === session && savepoint.isTransaction);
  }

  /** Notes work that is about to be done. Finding its kind takes parsing, so that is left until a savepoint is open. */
  noteWork(call: Call, kindOf: () => Work): void {
    for (const { rolledBack } of call.scopes.keys()) {
      if (!rolledBack) continue;
      if (rolledBack.isShared || rolledBack.sessionId === call.session.id || call.session.kind === 'effects') {
        throw this.#refuse(OUTLIVED);
      }
    }
    if (this.open.length > 0) this.#note(call, kindOf());
  }

  /** Applies a control to the list, and returns the SQL to send in its place. `scope` is for one that opens. */
  apply(control: Control, call: Call, scope: Scope): string {
    const problem = control.kind === 'forbidden' ? FORBIDDEN : isolationProblem(control.isolation, this.#isolation);
    if (problem) throw this.#refuse(problem);
    if (control.kind === 'set') return NO_OP;
    if (control.kind === 'begin' || control.kind === 'savepoint') return this.#push(control.name, call, scope);

    const { session } = call;
    const index = this.open.findLastIndex((one) => one.session === session && one.label === control.name);
    if (index >= 0) return control.kind.startsWith('rollback') ? this.#rollBack(index, call) : this.#release(index);
    if (control.name) throw this.#refuse('The handler sent the name of a savepoint that it does not have open.');
    // Code with a client of its own often sends a ROLLBACK to be sure, and PostgreSQL only warns.
    if (!session.isShared) return NO_OP;
    const command = control.kind.toUpperCase();
    throw this.#refuse(`The handler sent ${command} without a BEGIN. Return to commit; throw to roll back.`);
  }

  #note(call: Call, work: Work): void {
    // The work of a transaction that is nested in another is the outer one's too.
    let isNested = false;
    for (const savepoint of this.open.toReversed()) {
      const isOwn = savepoint.note(call, work, isNested);
      isNested ||= isOwn && savepoint.holdsTurn && !savepoint.scope.isImplicit;
    }
  }

  #push(label: string | undefined, call: Call, scope: Scope): string {
    const { session } = call;
    const hasNamesake = this.open.some((one) => one.session === session && one.label === label);
    if (hasNamesake && !label)
      throw this.#refuse('The handler sent BEGIN inside its own BEGIN. Run them one at a time.');
    this.#note(call, 'effect');
    const savepoint = new Savepoint(`hookonce_${++lastName}`, label, session, scope, this.#effects.length);
    savepoint.isAmbiguous = hasNamesake;
    scope.state = 'open';
    this.open.push(savepoint);
    return `SAVEPOINT ${savepoint.name}`;
  }

  #release(index: number): string {
    const { name, session } = this.open[index] as Savepoint;
    const above = this.#close(index).slice(1);
    const others = above.filter((savepoint) => savepoint.session !== session || savepoint.holdsTurn);
    // RELEASE would take along another session's savepoints, or a transaction that is still running and may yet roll
    // back. Left on the server, this one commits just the same.
    for (const { scope } of others) scope.state = 'open';
    this.open.push(...others);
    return others.length > 0 ? NO_OP : `RELEASE SAVEPOINT ${name}`;
  }

  #rollBack(index: number, call: Call): string {
    const savepoint = this.open[index] as Savepoint;
    const isSafe = savepoint.canRollBack(call);
    const above = this.#close(savepoint.isTransaction ? index : index + 1);
    savepoint.noteRollback();
    // It is sent all the same, so that the error for which the code rolls back is the one that reaches the handler.
    if (!isSafe || above.some(({ holdsTurn }) => holdsTurn)) this.#refuse(ALONGSIDE);
    this.#effects.length = savepoint.effectsBefore;
    return `ROLLBACK TO SAVEPOINT ${savepoint.name}`;
  }

  #close(from: number): Savepoint[] {
    const closed = this.open.splice(from);
    for (const { scope } of closed) scope.state = 'ended';
    return closed;
  }
}
