import type { Driver } from '../../drivers/driver.ts';
import { currentContext } from '../../guard/context.ts';
import type { Joinable } from '../../guard/joining.ts';
import { inSchema, type Query } from './query.ts';
import { type Priority, Semaphore } from './semaphore.ts';
import { type Limits, runTransaction, type Transaction } from './transaction.ts';
import { beginUnmigrated, beginWork } from './transaction-settings.ts';
import { runWithDeadline } from './without-transaction.ts';

/** The right to use one connection, for one transaction after another. */
export interface Slot<Tx> {
  transaction<T>(work: (transaction: Transaction<Tx>) => Promise<T>, limits?: Partial<Limits>): Promise<T>;
  /** Runs one query in a transaction of its own. */
  run<T>(query: Query<T>): Promise<T>;
}

const MIN_STEP_MS = 2000;
const MAX_STEP_MS = 10_000;

const semaphores = new WeakMap<Driver<unknown>, Semaphore>();
const handlerSemaphores = new WeakMap<Semaphore, Semaphore>();

/** One consumer's way into the database: its schema, its deadlines and its share of the connections. */
export class Database<Tx = unknown> {
  readonly schema: string;
  /** One connection fewer than the pool has, so that the rest of the application gets one. */
  readonly #slots: number;
  readonly #driver: Driver<Tx>;
  readonly #semaphore: Semaphore;
  readonly #slot: Slot<Tx>;

  constructor(driver: Driver<Tx>, schema: string, timeoutMs: number) {
    this.schema = schema;
    this.#driver = driver;
    this.#slots = Math.max(1, driver.connections - 1);
    this.#semaphore = semaphores.get(driver) ?? new Semaphore(this.#slots, driver.connections - this.#slots);
    semaphores.set(driver, this.#semaphore);

    const stepMs = Math.min(Math.max(timeoutMs, MIN_STEP_MS), MAX_STEP_MS);
    this.#slot = {
      transaction: (work, limits) =>
        runTransaction(
          driver,
          schema,
          { stepMs, handlerMs: 0, settings: beginWork, isolation: 'read committed', ...limits },
          work,
        ),
      run: (query) => this.#slot.transaction((transaction) => transaction.commit(query)),
    };
  }

  sharesPoolWith(other: Joinable): boolean {
    return this.#driver.instances().some((instance) => other.instances().includes(instance));
  }

  /** Waits for a slot, holding no connection. `work` must not ask for a second one. */
  withSlot<T>(work: (slot: Slot<Tx>) => Promise<T>, priority: Priority = 'normal'): Promise<T> {
    return this.isCalledByHandler() ? this.withSpareSlot(work) : this.#semaphore.run(priority, () => work(this.#slot));
  }

  /** The same, for work that may run a handler. */
  withHandlerSlot<T>(work: (slot: Slot<Tx>) => Promise<T>): Promise<T> {
    const semaphore = handlerSemaphores.get(this.#semaphore);
    return semaphore ? semaphore.run('normal', () => this.withSlot(work)) : this.withSlot(work);
  }

  /** Goes straight to the pool, and so may take the connection that is otherwise left to the application. */
  readonly withSpareSlot = <T>(work: (slot: Slot<Tx>) => Promise<T>): Promise<T> => work(this.#slot);

  /** Handlers that hold every slot may all be awaiting a call in `outsideTransaction`, which needs the spare connection. */
  isCalledByHandler(): boolean {
    const { joining, isOutside } = currentContext() ?? {};
    return isOutside === true && joining?.guard?.isOpen === true && this.sharesPoolWith(joining.driver);
  }

  /** Keeps one slot, if there are several, from every handler on this pool, so that slow ones cannot hold up a write. */
  reserveSlot(): void {
    if (this.#slots > 1 && !handlerSemaphores.has(this.#semaphore))
      handlerSemaphores.set(this.#semaphore, new Semaphore(this.#slots - 1));
  }

  /** How many handlers can run at once. */
  get handlerSlots(): number {
    return this.#slots - Number(handlerSemaphores.has(this.#semaphore));
  }

  run<T>(query: Query<T>, priority?: Priority): Promise<T> {
    return this.withSlot((slot) => slot.run(query), priority);
  }

  /** For a statement that PostgreSQL refuses in a transaction. */
  runWithoutTransaction(text: string, maxMs: number): Promise<void> {
    return this.withSlot(() => runWithDeadline(this.#driver, inSchema(text, this.schema), maxMs));
  }

  /** Runs the queries in one transaction. */
  async runAll<T>(queries: readonly Query<T>[], priority?: Priority): Promise<T[]> {
    if (queries.length === 0) return [];
    return this.withSlot((slot) => slot.transaction(({ runAll }) => runAll(queries, true)), priority);
  }

  /** Runs a query that reads, and needs none of our functions. */
  inspect<T>(query: Query<T>): Promise<T> {
    return this.withSlot((slot) => slot.transaction(({ commit }) => commit(query), { settings: beginUnmigrated }));
  }
}
