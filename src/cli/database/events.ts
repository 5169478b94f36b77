import { setTimeout as sleep } from 'node:timers/promises';
import type { EventFilter, Events } from '../../consumer/events-api.ts';
import type { EventRecord, EventSummary } from '../../consumer/records.ts';
import { selectEvents } from '../../store/admin/bulk-retry.ts';
import type { Database } from '../../store/db/database.ts';
import type { EventMatch } from '../../store/events/records.ts';
import { Failure, usage } from '../failure.ts';
import type { Column } from '../output/table.ts';
import type { Terminal } from '../output/terminal.ts';
import { clip, time } from '../output/text.ts';
import { ofTenant, type TenantFlags, tenantOf } from '../tenant.ts';
import { withMigrated } from './connect.ts';
import { commandOn, printEvent } from './event-page.ts';
import { eventsOf, findEvent, readAgain } from './find-event.ts';
import { lastErrorOf, type PageFlags, printPage, STATE_COLUMNS, statusOf } from './listing.ts';
import { isFiltered, type RetryFlags, retryMatching } from './retry-matching.ts';
import { commandFor, type DatabaseFlags } from './target.ts';

/** A source and an id, an id alone, or neither. */
type Words = readonly [string | undefined, string | undefined];

type EventFlags = DatabaseFlags & TenantFlags;
type FilterFlags = EventFlags & Omit<EventMatch, 'tenant'>;

const WAIT_MS = 60_000;
const POLL_MS = 200;

const COLUMNS: Column<EventSummary>[] = [
  { title: 'RECEIVED', text: ({ receivedAt }) => time(receivedAt) },
  { title: 'SOURCE', text: ({ source }) => source },
  { title: 'ID', text: ({ id }) => id },
  { title: 'TYPE', text: ({ type }) => type, maxWidth: 50 },
  ...STATE_COLUMNS,
];

const nameOf = ({ tenant, source, id }: EventSummary) =>
  `The ${clip(source, 100)} event ${clip(id, 100)}${ofTenant(tenant)}`;

export function listEvents(terminal: Terminal, flags: FilterFlags & PageFlags): Promise<void> {
  const filter = { ...filterOf(flags), limit: flags.limit, cursor: flags.cursor };
  return printPage(terminal, flags, COLUMNS, () => withMigrated(flags, (db) => eventsOf(db).list(filter)));
}

export function showEvent(terminal: Terminal, words: Words, flags: EventFlags): Promise<void> {
  return withEvent(words, flags, (event, db) => printEvent(terminal, db, event, flags));
}

export function skipEvent(terminal: Terminal, words: Words, flags: EventFlags): Promise<void> {
  return withEvent(words, flags, async (event, db) => {
    await eventsOf(db).skip(event.source, event.id, { tenant: event.tenant });
    const after = await readAgain(eventsOf(db), event);
    if (flags.json) return terminal.printJson(stateOf(after));
    terminal.print(`${nameOf(after)} is ${statusOf(after)}.`);
    terminal.tell(`To run it after all: ${commandOn(after, 'retry', flags)}`);
  });
}

export function retryEvents(
  terminal: Terminal,
  words: Words,
  flags: FilterFlags & RetryFlags & { readonly wait?: boolean },
): Promise<void> {
  const filter = filterOf(flags);
  // Beside an id, the tenant is part of the event's name.
  if (isFiltered(words) ? isFiltered({ ...filter, tenant: undefined }) : !isFiltered(filter)) {
    throw usage('Give either an id or a filter, as in `events retry evt_123` or `events retry --status failed`.');
  }
  if (isFiltered(words)) return withEvent(words, flags, (event, db) => retryOne(terminal, eventsOf(db), event, flags));

  if (flags.wait) throw usage('--wait goes with an id. To follow many events, use `hookonce stats`.');
  const { reason, status = reason ? 'skipped' : 'failed' } = filter;
  // Most were skipped on purpose, some by a person who then did the work by hand.
  if (status === 'skipped' && !reason) throw usage('Say which skipped events, as in --reason unhandled.');
  // One whose type has no handler would stay pending for good.
  if (reason === 'unhandled' && !filter.type) throw usage('Say which --type now has a handler.');
  const selection = selectEvents({ ...filter, status });
  const noun = reason ? `skipped (${reason}) event` : `${status} event`;
  return withMigrated(flags, (db) => retryMatching(terminal, db, selection, noun, flags));
}

async function retryOne(
  terminal: Terminal,
  events: Events,
  event: EventRecord,
  flags: EventFlags & { readonly wait?: boolean },
): Promise<void> {
  await events.retry(event.source, event.id, { tenant: event.tenant });
  if (!flags.wait) {
    if (flags.json) return terminal.printJson(stateOf({ ...event, status: 'pending', reason: undefined }));
    terminal.print(`${nameOf(event)} is queued for the worker.`);
    return terminal.tell(`To see how it went: ${commandOn(event, 'show', flags)}`);
  }

  const after = await terminal.withProgress('Waiting for a worker', () => nextRunOf(events, event));
  if (!after) {
    const check = `Is a worker running, with a handler for its type? Try: ${commandFor(flags, 'doctor')}`;
    throw new Failure(`${nameOf(event)} is queued, but has not been run within a minute. ${check}`);
  }
  const outcome = `${nameOf(after)} is ${statusOf(after)}`;
  const error = lastErrorOf(after);
  if (flags.json) terminal.printJson(stateOf(after));
  if (error !== undefined) throw new Failure(`${outcome} after another error: ${error}`);
  if (!flags.json) terminal.print(`${outcome}.`);
}

/** The event once it has left the queue or has a new error, or `undefined` if neither happens in time. */
async function nextRunOf(events: Events, before: EventRecord): Promise<EventSummary | undefined> {
  const lastErrorAt = ({ errors }: EventSummary) => errors.at(-1)?.at.getTime();
  for (const deadline = Date.now() + WAIT_MS; Date.now() < deadline; await sleep(POLL_MS)) {
    const event = await readAgain(events, before);
    if (event.status !== 'pending' || lastErrorAt(event) !== lastErrorAt(before)) return event;
  }
  return undefined;
}

function withEvent(
  [first, second]: Words,
  flags: EventFlags,
  work: (event: EventRecord, db: Database) => Promise<void>,
): Promise<void> {
  if (first === undefined) throw usage("Give the event's id, as in `events show evt_123`.");
  const wanted = { source: second === undefined ? undefined : first, id: second ?? first, tenant: tenantOf(flags) };
  return withMigrated(flags, async (db) => work(await findEvent(eventsOf(db), wanted), db));
}

function filterOf(flags: FilterFlags & RetryFlags): EventFilter {
  const { source, type, status, reason, since, until } = flags;
  if (reason && status && status !== 'skipped') throw usage('Only skipped events have a --reason.');
  if (type?.endsWith('*')) throw usage('--type takes one whole type, not a pattern.');
  return { tenant: tenantOf(flags), source, type, status, reason, since, until };
}

function stateOf({ tenant, source, id, status, reason }: EventSummary): object {
  return { tenant, source, id, status, reason };
}
