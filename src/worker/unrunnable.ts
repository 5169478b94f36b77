import { mayRunFor } from '../attempt/job.ts';
import { positionPast } from '../schedule/group-finder.ts';
import { alertUnrunnableWork } from '../store/admin/alerts.ts';
import {
  type Abilities,
  findRecentAbilities,
  type HandlerName,
  markUnrunnableReported,
  type WorkNames,
} from '../store/admin/workers.ts';
import type { Database } from '../store/db/database.ts';
import { type Group, type GroupPage, listGroups, type QueueName } from '../store/db/leases.ts';
import { storableName } from '../store/db/text.ts';
import type { Transaction } from '../store/db/transaction.ts';
import type { EventGroup } from '../store/events/queue.ts';
import type { MessageGroup } from '../store/messages/queue.ts';
import { periodicTask } from './periodic.ts';
import type { Task } from './poller.ts';

type Run = Transaction<unknown>['run'];

const EVERY_MS = 60_000;
const ALERT_EVERY_MS = 3_600_000;

/** A type has a group for each tenant. So many of them are enough to go by, and the rest come up as these are run. */
const PAGES_FOR_EACH_TYPE = 3;

/** How long work must have been due, and its worker gone. A worker may be restarting. */
const GRACE_MS = 5 * 60_000;

/** Raises an alert for `pending` work that neither this worker nor any that was seen lately has the code for. */
export function unrunnableTask(db: Database, ownAbilities: () => Abilities, onAlertStored: () => void): Task<true> {
  return periodicTask('checking for work that no worker can run', EVERY_MS, async () => {
    const unrunnable = await db.withSlot((slot) => slot.transaction(({ run }) => findUnrunnable(run, ownAbilities())));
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

async function findUnrunnable(run: Run, own: Abilities): Promise<WorkNames> {
  const workers = [own, ...(await run(findRecentAbilities(GRACE_MS))).map((text): Abilities => JSON.parse(text))];
  const handlers = workers.flatMap((worker) => worker.handlers);
  const kinds = new Set(workers.flatMap((worker) => worker.kinds));
  const events = await findOverdue<EventGroup>(run, 'event', (group) =>
    handlers.some((handler) => matches(handler, group)) ? undefined : `${group.source}\n${group.type}`,
  );
  const messages = await findOverdue<MessageGroup>(run, 'message', ({ kind }) => (kinds.has(kind) ? undefined : kind));
  return {
    types: events.map(({ source, type }) => ({ source, type })),
    messageKinds: messages.map(({ kind }) => kind),
  };
}

/** One overdue group for each name that `nameOf` gives. */
async function findOverdue<G extends Group>(
  run: Run,
  queue: QueueName,
  nameOf: (group: G) => string | undefined,
): Promise<G[]> {
  const found = new Map<string | undefined, G>();
  const typeParts = queue === 'event' ? 2 : 1;
  const pages = new Map<string, number>();
  for (let after: readonly string[] | null | undefined; after !== null; ) {
    const { groups, now, last }: GroupPage<G> = await run(listGroups<G>(queue, after));
    for (const group of groups) if (group.dueAt <= now - GRACE_MS * 1000) found.set(nameOf(group), group);
    const type = last?.slice(0, typeParts).join('\n') ?? '';
    pages.set(type, (pages.get(type) ?? 0) + 1);
    after = last && pages.get(type) === PAGES_FOR_EACH_TYPE ? positionPast(last, typeParts) : last;
  }
  found.delete(undefined);
  return [...found.values()];
}

function matches({ source, pattern }: HandlerName, event: EventGroup): boolean {
  if (source !== event.source || !mayRunFor({ pattern }, event.handler)) return false;
  return pattern.endsWith('*') ? event.type.startsWith(pattern.slice(0, -1)) : event.type === storableName(pattern);
}
