import type { Description, Provider } from '../providers/provider.ts';
import type { RawEvent } from '../store/events.ts';

/** The event as a handler gets it. A stored event is read from its bytes, exactly as a delivery is. */
export function openEvent(event: RawEvent, provider: Provider, described?: Description): object {
  const { id, type, occurredAt, payload } = described ?? provider.describe(event);
  return {
    source: event.source,
    id,
    type,
    occurredAt: occurredAt && new Date(occurredAt),
    payload,
    headers: { ...event.headers },
  };
}
