import { alertUnrunnableWork } from '../store/admin/alerts.ts';
import { type Abilities, findOverdueWork, type HandlerName, markUnrunnableReported } from '../store/admin/workers.ts';
import type { Database } from '../store/db/database.ts';
import { storableName } from '../store/db/text.ts';
import { periodicTask } from './periodic.ts';
import type { Task } from './poller.ts';

const EVERY_MS = 60_000;
const ALERT_EVERY_MS = 3_600_000;

/**
 * How long work must have been due, and its worker gone. A worker may be restarting, and those of the previous release
 * do not report what they can run.
 */
const GRACE_MS = 5 * 60_000;

/** Raises an alert for `pending` work that neither this worker nor any that was seen lately has the code for. */
export function unrunnableTask(db: Database, ownAbilities: () => Abilities, onAlertStored: () => void): Task<true> {
  return periodicTask('checking for work that no worker can run', EVERY_MS, async () => {
    const { events, messages, abilities } = await db.run(findOverdueWork(GRACE_MS));
    const workers = [ownAbilities(), ...abilities.map((text): Abilities => JSON.parse(text))];
    const handlers = workers.flatMap((worker) => worker.handlers);
    const kinds = new Set(workers.flatMap((worker) => worker.kinds.map(storableName)));
    const unrunnable = {
      types: events.filter((event) => !handlers.some((handler) => matches(handler, event))),
      messageKinds: messages.map(({ kind }) => kind).filter((kind) => !kinds.has(kind)),
    };
    if (unrunnable.types.length + unrunnable.messageKinds.length === 0) return false;

    await db.withSlot((slot) =>
      slot.transaction(async (transaction) => {
        const news = await transaction.run(markUnrunnableReported(unrunnable, ALERT_EVERY_MS));
        if (news.types.length + news.messageKinds.length > 0) await transaction.commit(alertUnrunnableWork(news));
      }),
    );
    onAlertStored();
    return false;
  });
}

function matches({ source, pattern }: HandlerName, event: { source: string; type: string }): boolean {
  if (source !== event.source) return false;
  return pattern.endsWith('*') ? event.type.startsWith(pattern.slice(0, -1)) : event.type === storableName(pattern);
}
