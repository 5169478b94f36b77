import { setImmediate as nextTurn } from 'node:timers/promises';
import { connectionOf } from './joining-model.ts';

class Planned extends Error {}

const isViolation = (error) => (error.cause?.code ?? error.code) === '23505';

/**
 * One run of a handler that follows a program. It notes what it did, in the terms of joining-model.ts, and knows nothing
 * of what hookonce made of that.
 */
export class Run {
  actions = [];
  blocks = [];
  /** The labels of the `afterCommit` callbacks that were called. */
  called = [];
  #world;
  #name;
  #branches = [];
  #hasReturned = false;

  /** `world` has the `backend`, its `instance`, `hooks`, the `schema`, the `eventId`, and `swallows`. */
  constructor(world, name) {
    this.#world = world;
    this.#name = name;
  }

  async handle(program, context) {
    const place = { context, here: context.tx, blocks: [], branch: { isLate: false }, path: '' };
    try {
      await this.#steps(program, place);
    } finally {
      this.#hasReturned = true;
    }
  }

  /** Resolves when the branches that the handler left running have ended too. */
  async ended() {
    while (this.#branches.length > 0) await Promise.allSettled(this.#branches.splice(0));
  }

  async #steps(steps, place) {
    for (const [index, step] of steps.entries()) {
      const result = this.#step(step, { ...place, path: `${place.path}/${index}` });
      // As in real code, nothing else runs between a step that is not awaited and the next.
      if (result) await result;
    }
  }

  #step(step, place) {
    switch (step.kind) {
      case 'pause':
        return this.#pause(step, place);
      case 'throw':
        throw new Planned('The program threw.');
      case 'parallel':
        return this.#parallel(step.branches, place);
      case 'unawaited':
        return void this.#branch(step.steps, place);
      case 'message':
      case 'afterCommit':
        return this.#effect(step, place);
      case 'once':
        return this.#onceCalls(step, place);
      default:
        return step.steps ? this.#block(step, place) : this.#query(step, place);
    }
  }

  async #pause({ turns }, { blocks, branch }) {
    for (let turn = 0; turn < turns; turn++) await nextTurn();
    const holdsAttempt = ({ kind, isOpen }) => isOpen && (kind === 'own' || kind === 'once');
    if (this.#hasReturned && !blocks.some(holdsAttempt)) branch.isLate = true;
  }

  #branch(steps, place) {
    const branch = { ...place.branch };
    const ended = this.#steps(steps, { ...place, branch });
    this.#branches.push(ended.catch(() => {}));
    return { branch, ended };
  }

  async #parallel(branches, place) {
    const started = branches.map((steps, index) => this.#branch(steps, { ...place, path: `${place.path}/${index}` }));
    try {
      await Promise.all(started.map(({ ended }) => ended));
    } finally {
      place.branch.isLate ||= started.some(({ branch }) => branch.isLate);
    }
  }

  #note(step, { blocks, branch, path }, label = `${this.#name}${path}#${this.actions.length}`) {
    const connection = connectionOf(step, blocks);
    const action = { kind: step.kind, label, connection, blocks, isLate: branch.isLate, outlived: [] };
    this.actions.push(action);
    return action;
  }

  #finish(action) {
    action.isDone = true;
    action.outlived = action.blocks.filter(({ isOpen }) => !isOpen);
  }

  /** For an error that the program did not ask for. */
  #fail(action, error) {
    action.error = error;
    if (!this.#world.swallows) throw error;
  }

  #effect(step, place) {
    const { outbox, afterCommit } = place.context;
    const action = this.#note(step, place);
    try {
      if (step.kind === 'message') outbox.add('receipt', action.label);
      else afterCommit(() => this.called.push(action.label));
      this.#finish(action);
    } catch (error) {
      this.#fail(action, error);
    }
  }

  /** After the event, a client that has been released is a real one, and may be anybody's. */
  #isOnReleasedClient(step, { blocks, branch }) {
    return branch.isLate && connectionOf(step, blocks).isOpen === false;
  }

  async #query(step, place) {
    if (this.#isOnReleasedClient(step, place)) return;
    const { backend, instance, schema, eventId } = this.#world;
    const on = { tx: place.context.tx, here: place.here }[step.via] ?? instance;
    const action = this.#note(step, place);
    const sql = {
      write: `INSERT INTO ${schema}.ledger VALUES ('${eventId}', '${action.label}')`,
      read: `SELECT label FROM ${schema}.ledger WHERE event_id = '${eventId}'`,
      duplicate: `INSERT INTO ${schema}.accounts VALUES (1)`,
    }[step.kind];
    const doneBefore = this.actions.filter(({ isDone }) => isDone);
    try {
      const result = await backend.query(on, sql);
      if (step.kind === 'read')
        Object.assign(action, { doneBefore, seen: (result.rows ?? result).map(({ label }) => label) });
      if (step.kind === 'duplicate') throw new Error('There was no unique violation.');
      this.#finish(action);
    } catch (error) {
      if (step.kind !== 'duplicate' || !isViolation(error)) this.#fail(action, error);
    }
  }

  async #onceCalls(step, place) {
    const before = this.blocks.length;
    if (step.calls === 'two together') {
      const call = [{ ...step, calls: 'one', key: place.path }];
      return this.#parallel([call, call], place);
    }
    await this.#block(step, place);
    if (step.calls === 'two in turn' && this.blocks.length > before) await this.#block(step, place);
  }

  async #block(step, place) {
    if (this.#isOnReleasedClient(step, place)) return;
    const { backend, schema, eventId } = this.#world;
    const isCallback = step.kind === 'once' || (backend.savepoints && ['own', 'nested'].includes(step.kind));
    const isTransaction = isCallback || step.kind === 'own' || step.kind === 'begin';
    const block = { kind: step.kind, isCallback, isTransaction, isOpen: true };
    block.connection = step.kind === 'own' ? block : connectionOf(step, place.blocks);
    this.blocks.push(block);
    const action = this.#note(step, place);
    const key = `${eventId}${step.key ?? place.path}`;

    const body = async (here, context = place.context) => {
      const inside = { ...place, here, context, blocks: [...place.blocks, block] };
      if (step.kind === 'once') this.#finish(this.#note({ kind: 'key' }, inside, key));
      try {
        await this.#steps(step.steps, inside);
        if (step.end === 'throw') throw new Planned('The block threw.');
        if (step.end === 'violation') await backend.query(here, `INSERT INTO ${schema}.accounts VALUES (1)`);
      } finally {
        block.isOpen = false;
      }
    };
    try {
      await this.#open(step, place, body, key, action);
    } catch (error) {
      block.isRolledBack = true;
      action.isLate = place.branch.isLate;
      if (!(error instanceof Planned) && !isViolation(error)) this.#fail(action, error);
    } finally {
      Object.assign(block, { isOpen: false, endedLate: place.branch.isLate });
    }
  }

  async #open(step, { context, here }, body, key, action) {
    const { backend, instance, hooks } = this.#world;
    if (step.kind === 'own') return backend.own(instance, body);
    if (step.kind === 'begin') return this.#byHand(context.tx, body, 'BEGIN', 'COMMIT', ['ROLLBACK']);
    if (step.kind === 'nested' && backend.savepoints) return backend.nest(here, body);
    if (step.kind === 'once') {
      const { ran } = await hooks.once([key], (given) => body(given.tx, given));
      const hasRunBefore = this.actions.some(({ label }) => label === key);
      if (!ran && !hasRunBefore) action.error = new Error('The key was taken, but not by this run.');
      return;
    }
    const name = step.name === 'shared' ? 'shared' : `own_${this.blocks.length}`;
    // Left in place, a savepoint would hide an outer one of the same name.
    const rollback = [`ROLLBACK TO ${name}`, ...(step.name === 'shared' ? [`RELEASE ${name}`] : [])];
    return this.#byHand(step.via === 'tx' ? context.tx : here, body, `SAVEPOINT ${name}`, `RELEASE ${name}`, rollback);
  }

  async #byHand(on, body, open, commit, rollback) {
    const { query } = this.#world.backend;
    await query(on, open);
    try {
      await body(on);
    } catch (error) {
      for (const sql of rollback) await query(on, sql);
      throw error;
    }
    await query(on, commit);
  }
}
