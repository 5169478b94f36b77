import { aString, checkOptions, checkValue, oneOf } from '../common/check.ts';
import { HookonceError } from '../common/errors.ts';
import type { Provider } from '../providers/provider.ts';
import type { Database } from '../store/db/database.ts';
import type { Query } from '../store/db/query.ts';
import { EVENT_STATUSES, type EventKey, SKIP_REASONS } from '../store/events/event.ts';
import {
  type EventMatch,
  getEvent,
  type LockedEvent,
  listEvents,
  lockEvent,
  retryEventUnlessCompleted,
  skipEventIfUnfinished,
} from '../store/events/records.ts';
import { PAGE_RULES, type Page, type PageOptions, readPage } from './paging.ts';
import { type EventRecord, type EventSummary, eventRecordOf, eventSummaryOf } from './records.ts';

export interface EventFilter extends EventMatch, PageOptions {}

/** `Payloads` gives each source its payload's type. */
export interface Events<Payloads = Record<string, unknown>> {
  /** What is stored about an event, or `undefined` if nothing is. */
  get<Source extends keyof Payloads & string>(
    source: Source,
    id: string,
  ): Promise<EventRecord<Payloads[Source]> | undefined>;
  /** A page of events, without their payloads. */
  list(filter?: EventFilter): Promise<Page<EventSummary>>;
  /**
   * Makes an event `pending` and due, with a fresh set of attempts. Its `once` and `latest` keys still apply.
   * Refuses a `completed` event, and one whose payload is pruned.
   */
  retry(source: keyof Payloads & string, id: string): Promise<void>;
  /** Finishes an event without running it. An attempt that is running is rolled back. Refuses a `completed` event. */
  skip(source: keyof Payloads & string, id: string): Promise<void>;
}

export interface EventsParts {
  readonly db: Database;
  /** Throws if there is no such source. */
  readonly providerOf: (where: string, source: string) => Provider | undefined;
  /** Stores what this process has counted and not yet written. */
  readonly flush: () => Promise<void>;
  readonly onDue: () => void;
}

const FILTER_RULES = {
  source: aString,
  id: aString,
  type: aString,
  status: oneOf(EVENT_STATUSES),
  reason: oneOf(SKIP_REASONS),
  ...PAGE_RULES,
};

export function eventsApi({ db, providerOf, flush, onDue }: EventsParts): Events {
  /** Changes an event that is not `completed`, under its row's lock. `write` may refuse. */
  async function change(where: string, key: EventKey, write: (found: LockedEvent, name: string) => Query<null>) {
    providerOf(where, key.source);
    checkValue(where, 'id', key.id, aString);
    const name = `${where}: the ${key.source} event ${JSON.stringify(key.id)}`;
    await db.withSlot((slot) =>
      slot.transaction(async (transaction) => {
        const found = await transaction.run(lockEvent(key));
        if (!found) throw new HookonceError('not_found', `${name} is not on record. Check its id and its source.`);
        if (found.status === 'completed') {
          throw new HookonceError('invalid_state', `${name} is completed. It has taken effect, and does so only once.`);
        }
        await transaction.commit(write(found, name));
      }),
    );
  }

  return {
    async get(source, id) {
      const provider = providerOf('events.get', source);
      checkValue('events.get', 'id', id, aString);
      await flush();
      const row = await db.run(getEvent({ source, id }));
      return row ? eventRecordOf(row, provider) : undefined;
    },

    async list(filter = {}) {
      const name = 'events.list';
      checkOptions(name, filter, FILTER_RULES);
      await flush();
      return readPage(
        db,
        { name, isKey: (key) => key.length === 2, find: (page) => listEvents(filter, page), itemOf: eventSummaryOf },
        filter,
      );
    },

    async retry(source, id) {
      await change('events.retry', { source, id }, ({ isPruned, finished }, name) => {
        if (!isPruned) return retryEventUnlessCompleted({ source, id });
        const fix = finished ? 'Do its work by hand.' : 'Have the provider resend it.';
        throw new HookonceError('invalid_state', `${name} cannot be run, since its payload is pruned. ${fix}`);
      });
      onDue();
    },

    skip: (source, id) => change('events.skip', { source, id }, () => skipEventIfUnfinished({ source, id })),
  };
}
