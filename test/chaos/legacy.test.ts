import { expect, test } from 'vitest';
import { oldCode, switching } from '../attempt/old-table.ts';
import { times } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { invoicePaid } from '../support/stripe.ts';

test.runIf(databaseUrl)(
  'old code and hookonce, each getting copies of the same 1,000 events at once, credit each once',
  async () => {
    const app = await switching();
    const events = Array.from({ length: 1000 }, () => invoicePaid());
    const waiting = [...events];
    await times(8, async () => {
      for (let event = waiting.pop(); event; event = waiting.pop()) {
        // Old code is quicker off the mark, so for half of the events it starts a round trip late.
        const start = waiting.length % 2 ? undefined : app.sql('SELECT');
        await times(2, () => Promise.all([app.deliver(event), Promise.resolve(start).then(() => oldCode(app, event))]));
      }
    });
    const [ours, theirs] = [await app.balance(1), await app.balance(2)];
    expect(ours + theirs).toBe(5_000_000);
    expect(Math.min(ours, theirs)).toBeGreaterThan(0);
    expect((await app.hooks.stats()).totals).toMatchObject({ completed: 1000, failedAttempts: 0 });
  },
);
