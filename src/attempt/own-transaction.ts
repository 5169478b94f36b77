import type { Control } from './transaction-control.ts';

interface Savepoint {
  readonly name: string;
  /** How many messages the handler had added at its BEGIN. */
  readonly messagesBefore: number;
  /** Work overlapped inside it, so some of that may not be its own. */
  shared: boolean;
}

/** Stands a savepoint in for a handler's own BEGIN, COMMIT and ROLLBACK, so that existing code runs unchanged. */
export class OwnTransaction {
  readonly #messages: unknown[];
  readonly #refuse: (problem: string) => Error;
  #open: Savepoint | undefined;
  #count = 0;

  constructor(messages: unknown[], refuse: (problem: string) => Error) {
    this.#messages = messages;
    this.#refuse = refuse;
  }

  get isOpen(): boolean {
    return this.#open !== undefined;
  }

  /** The handler did something while a query was in flight, which code that runs step by step cannot do. */
  noteOverlap(): void {
    if (this.#open) this.#open.shared = true;
  }

  /** The SQL to send in place of `sql`. */
  standIn(sql: string, control: Control): string {
    switch (control) {
      case 'begin':
        return this.#begin();
      case 'commit':
        return `RELEASE SAVEPOINT ${this.#close('COMMIT').name}`;
      case 'rollback':
        return this.#rollBack();
      case 'forbidden':
        throw this.#refuse(
          'The handler sent transaction control that a savepoint cannot stand in for. tx is already in a READ ' +
            'COMMITTED transaction: send a plain BEGIN, COMMIT or ROLLBACK as a query of its own, or leave it out.',
        );
      default:
        return sql;
    }
  }

  #begin(): string {
    // Savepoints are a stack: of two that overlap, one's rollback would undo the other's writes.
    if (this.#open) throw this.#refuse('The handler sent BEGIN inside its own BEGIN. Run them one at a time.');
    // A fresh name, so that if this fails, its ROLLBACK cannot reach back to an earlier savepoint.
    this.#open = { name: `hookonce_${++this.#count}`, messagesBefore: this.#messages.length, shared: false };
    return `SAVEPOINT ${this.#open.name}`;
  }

  #rollBack(): string {
    const { name, messagesBefore, shared } = this.#close('ROLLBACK');
    if (shared) {
      throw this.#refuse("The handler's ROLLBACK could undo work that ran alongside it. Await one query at a time.");
    }
    this.#messages.length = messagesBefore;
    return `ROLLBACK TO SAVEPOINT ${name}`;
  }

  #close(command: string): Savepoint {
    const open = this.#open;
    if (!open) throw this.#refuse(`The handler sent ${command} without a BEGIN. Return to commit; throw to roll back.`);
    this.#open = undefined;
    return open;
  }
}
