/** The promises that have not settled yet. */
export class PendingSet {
  readonly #work = new Set<Promise<unknown>>();

  get size(): number {
    return this.#work.size;
  }

  /** Also marks the promise as handled. */
  add<T>(work: Promise<T>): Promise<T> {
    const end = () => this.#work.delete(work);
    this.#work.add(work);
    work.then(end, end);
    return work;
  }

  /** Resolves when all that are pending now have settled. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.#work);
  }
}
