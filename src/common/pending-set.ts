/** The promises that have not settled yet. */
export class PendingSet {
  /** Not a Set, whose discarded tables would keep each promise and its value from the young-generation collector. */
  readonly #work: Promise<unknown>[] = [];

  get size(): number {
    return this.#work.length;
  }

  /** Also marks the promise as handled. */
  add<T>(work: Promise<T>): Promise<T> {
    const end = () => this.#work.splice(this.#work.indexOf(work), 1);
    this.#work.push(work);
    work.then(end, end);
    return work;
  }

  /** Resolves when all that are pending now have settled. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.#work);
  }
}
