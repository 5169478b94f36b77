import type { Query } from '../db/query.ts';
import { storableName } from '../db/text.ts';
import { EVENTS, type EventMatch, retryEvents } from '../events/records.ts';
import { MESSAGES, type MessageMatch, retryMessages } from '../messages/records.ts';
import { listPage, ofTenant, type PageRow, type PageWanted, type Position } from './page.ts';
import { NEEDS_CONFIRMATION } from './unknown-history.ts';

export type Found = PageRow<{ readonly needsConfirmation?: boolean | null }>;

/** The rows that a filter picks for a retry. They are found first, so that what is confirmed is what is retried. */
export interface Selection {
  /** All of them at one moment, newest first. */
  find(period: Pick<PageWanted, 'since' | 'until'>): Query<Found[]>;
  /** Passes over a row that is in use or has left the state that it was found in. Each answers how many it retried. */
  retryIfUnchanged(found: readonly Position[]): Query<number>[];
}

const ALL = 2 ** 31 - 1;

const stored = (name: string | undefined) => name && storableName(name);

export function selectEvents({ tenant, source, type, status, reason }: EventMatch): Selection {
  const equal = { ...ofTenant(tenant), source: stored(source), type: stored(type), status, reason };
  const fields = `'needsConfirmation', ${NEEDS_CONFIRMATION}`;
  return {
    find: ({ since, until }) =>
      listPage({ ...EVENTS, fields }, equal, { since, until, limit: ALL }, ['payload IS NOT NULL']),
    retryIfUnchanged: (found) =>
      retryEvents(found.map(([, source = '', id = '', tenant = '']) => ({ tenant, source, id, status, reason }))),
  };
}

export function selectMessages({ tenant, kind, status, source, eventId }: MessageMatch): Selection {
  const equal = { ...ofTenant(tenant), kind: stored(kind), status, source: stored(source), event_id: stored(eventId) };
  return {
    find: ({ since, until }) =>
      listPage({ ...MESSAGES, fields: '' }, equal, { since, until, limit: ALL }, ['payload IS NOT NULL']),
    retryIfUnchanged: (found) => retryMessages(found.map(([, id = '', tenant = '']) => ({ tenant, id, status }))),
  };
}
