import type { Routes } from '../routing/routes.ts';
import { alertUnhandledEvents } from '../store/admin/alerts.ts';
import type { Database } from '../store/db/database.ts';
import { markUnhandledReported } from '../store/events/unhandled.ts';
import { periodicTask } from './periodic.ts';
import type { Task } from './poller.ts';

const EVERY_MS = 60_000;

/** Raises an alert for `unhandled` events that this process could run, such as those of a rolling deploy. */
export function unhandledTask(db: Database, routes: Routes, onAlertStored: () => void): Task<true> {
  return periodicTask('checking for unhandled events', EVERY_MS, async () => {
    const raised = await db.withSlot((slot) =>
      slot.transaction(async (transaction) => {
        const types = await transaction.run(markUnhandledReported(routes.patterns()));
        if (types.length > 0) await transaction.commit(alertUnhandledEvents(types));
        return types.length > 0;
      }),
    );
    if (raised) onAlertStored();
    return false;
  });
}
