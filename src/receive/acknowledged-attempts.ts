import type { Handover } from '../schedule/handover.ts';

/** The attempts that go on after their events have been stored and acknowledged. Any can be rolled back at no loss. */
export class AcknowledgedAttempts {
  #handovers: Handover[] = [];
  #stops = 0;

  add(handover: Handover, work: Promise<unknown>): void {
    if (this.#stops > 0) handover.rollBack();
    this.#handovers.push(handover);
    const remove = () => {
      this.#handovers = this.#handovers.filter((other) => other !== handover);
    };
    work.then(remove, remove);
  }

  /** The newest has done the least work. Returns whether there was one. */
  rollBackNewest(): boolean {
    return this.#handovers.toReversed().some((handover) => handover.rollBack());
  }

  /** Rolls all back, and any that are added before `stopping` has ended, so that `stop` need not wait for them. */
  async rollBackDuring(stopping: () => Promise<void>): Promise<void> {
    this.#stops++;
    for (const handover of this.#handovers) handover.rollBack();
    await stopping().finally(() => this.#stops--);
  }
}
