import { setImmediate as nextTurn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { describe, expect, onTestFinished, test } from 'vitest';
import { currentContext } from '../../src/guard/context.ts';
import { createApp, fail } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { invoicePaid } from '../support/stripe.ts';

setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');

const nothing = () => {};

/** The names of the targets that are still alive after a collection. */
async function aliveIn(refs) {
  // A WeakRef holds its target until the end of the turn in which it was made or read.
  await nextTurn();
  gc();
  return Object.keys(refs).filter((name) => refs[name].deref());
}

describe.runIf(databaseUrl)('a timer that a handler leaves behind', () => {
  test.each([
    ['committed', 200, nothing],
    ['failed', 500, fail],
  ])('keeps neither the payload nor the guard of a run that %s', async (_outcome, status, end) => {
    const app = await createApp();
    const timers = [];
    onTestFinished(() => timers.forEach(clearTimeout));
    const leaveTimer = () => timers.push(setTimeout(nothing, 3_600_000));
    let refs;
    app.on(async ({ event, tx }) => {
      const { joining } = currentContext();
      const targets = { payload: event.payload, guard: joining.guard, tx, joining };
      refs = Object.fromEntries(Object.entries(targets).map(([name, target]) => [name, new WeakRef(target)]));
      await app.credit(app.db);
      leaveTimer();
      // Code in a transaction has more in its context.
      await app.hooks.once(['timer'], leaveTimer);
      end();
    });
    expect((await app.deliver(invoicePaid())).status).toBe(status);

    // The timers do hold the context, or this would show nothing.
    // Polled, since V8 can hold a closure for a moment, as while it optimises that code on another thread.
    await expect.poll(() => aliveIn(refs)).toEqual(['joining']);
  });
});
