import { html } from 'hono/html';
import { SKIP_REASONS } from '../../store/events/event.ts';
import { choiceOf, isUnfinished, periodOf, pick, TENANT_PARAMS, tenantOf } from '../filters.ts';
import type { Params, Site } from '../site.ts';
import { eventTable } from '../view/event-table.ts';
import type { View } from '../view/layout.ts';
import { choiceField, listing, pager, textField } from '../view/listing.ts';
import { empty, heading } from '../view/parts.ts';
import { tenantFields } from '../view/tenant-filter.ts';
import { type Html, inline } from '../view/text.ts';

const STATUSES = ['failed', 'pending', 'completed', 'skipped'] as const;
const FILTERS = ['status', 'reason', 'source', 'type', ...TENANT_PARAMS, 'from', 'to', 'all'];

export async function eventsPage({ hooks, links }: Site, params: Params): Promise<View> {
  // A search stands alone, so that no filter can hide what it finds.
  const filters = pick(params, params.id ? ['id'] : FILTERS);
  const tenant = tenantOf(filters);
  const { id, source, type } = filters;
  const status = choiceOf(filters, 'status', STATUSES);
  const reason = choiceOf(filters, 'reason', SKIP_REASONS);
  const cursor = params.cursor || undefined;
  const isScan = !isUnfinished(status) && Boolean(source || type || reason || status === 'skipped' || tenant === null);
  const period = periodOf(filters, isScan);

  const match = { tenant, source, type, status, reason, since: period.since, until: period.until, cursor };
  let page = await hooks.events.list({ ...match, id });
  // An id may have spaces around it, but more often they were pasted by accident.
  if (page.items.length === 0 && id !== id?.trim()) page = await hooks.events.list({ ...match, id: id?.trim() });

  const seen = (name: 'source' | 'type') => page.items.map((event) => event[name]);
  const fields = [
    textField('source', filters, seen('source')),
    textField('type', filters, seen('type')),
    (status === 'skipped' || reason !== undefined) && choiceField('reason', filters, SKIP_REASONS),
    tenantFields(filters, page.items),
  ];
  const linkTo = (wanted: Params) => links.to('/events', wanted);
  const lead = id
    ? html`With the id <code>${inline(id, 80)}</code>. <a href="${linkTo({})}">Show all</a>`
    : 'Every webhook on record, newest first.';
  const rows = page.items.length > 0 ? eventTable(links, page.items) : nothingFound(filters);
  return {
    title: 'Events',
    section: 'Events',
    search: id,
    content: [
      heading('Events', lead),
      id
        ? html`<div class="card">${rows}</div>${pager({ filters, linkTo, cursor, page })}`
        : listing({ filters, linkTo, statuses: STATUSES, fields, period, cursor, page }, rows),
    ],
  };
}

export function noEventsYet(): Html {
  return empty(
    'No events yet',
    html`Point a provider at your webhook route, or try it with <code>npx hookonce send</code>.
      A delivery with a bad signature is not stored: look for it in your log.`,
  );
}

function nothingFound({ status, ...others }: Params): Html {
  if (others.id) {
    return empty(
      'No event has that id',
      "The search needs the whole id of the event, not of its invoice or order. If it is right, check the provider's delivery log.",
    );
  }
  if (Object.keys(others).length === 0) {
    if (!status) return noEventsYet();
    if (status === 'failed') return empty('No failed events', 'An event shows here when hookonce gives up on it.');
    if (status === 'pending') return empty('Nothing is waiting', 'An event shows here until its next attempt.');
  }
  const names = others.tenant ? 'A tenant, a source or a type' : 'A source or a type';
  return empty('No events match', `${names} must match in full. Try fewer filters or a longer period.`);
}
