import { describeStored } from '../providers/describe-stored.ts';
import type { EventShape, Provider } from '../providers/provider.ts';
import { deliveryOf, type SkipReason } from '../store/events/event.ts';
import type { KeysFound } from '../store/events/keys.ts';
import type { Blocked, Handler, Job } from './job.ts';

export type Decision =
  /** `tied`: under `latest`, an event with the same timestamp has run, and which of the two is newer is not known. */
  | { readonly kind: 'run'; readonly route: Handler; readonly tied: boolean }
  | { readonly kind: 'skip'; readonly reason: SkipReason }
  | Blocked;

/** Decides whether a claimed event's handler runs, given what the claim found out about its keys and their locks. */
export function decideByKeys(
  { event, provider, route }: Job,
  found: KeysFound | null | undefined,
  heldLock: string | undefined,
): Decision {
  if (typeof route === 'string') return { kind: 'skip', reason: route };
  if (found?.onceIsTaken) return { kind: 'skip', reason: 'once' };
  if (heldLock) return { kind: 'blocked', lock: heldLock };
  if (found?.latest?.isNewer) return { kind: 'skip', reason: 'stale' };
  if (!found?.latest?.ties.length) return { kind: 'run', route, tied: false };
  const { precedes } = provider;
  if (!precedes) return { kind: 'run', route, tied: true };

  const own = { type: event.type, payload: describeStored(event, provider)?.payload };
  const ties = found.latest.ties.map((tie) => ({
    type: tie.type,
    ran: tie.ran,
    payload: describeStored(deliveryOf(tie), provider)?.payload,
  }));
  const order = orderAmong(own, ties, precedes);
  return order === 'earlier' ? { kind: 'skip', reason: 'stale' } : { kind: 'run', route, tied: order === 'tied' };
}

/**
 * Orders an event among those with the same timestamp whose handlers ran, following the provider's tie-break through
 * any chain of events with that timestamp. Evidence that points both ways, as when a value is changed and changed back, counts for nothing.
 */
function orderAmong(
  own: EventShape,
  ties: (EventShape & { ran: boolean })[],
  precedes: NonNullable<Provider['precedes']>,
): 'earlier' | 'later' | 'tied' {
  const reach = (isLinked: (from: EventShape, to: EventShape) => boolean) => {
    const reached = new Set([own]);
    for (const from of reached) for (const to of ties) if (!reached.has(to) && isLinked(from, to)) reached.add(to);
    return reached;
  };
  const after = reach(precedes);
  const before = reach((from, to) => precedes(to, from));
  const haveRun = ties.filter(({ ran }) => ran);
  if (haveRun.some((tie) => after.has(tie) && !before.has(tie))) return 'earlier';
  return haveRun.every((tie) => before.has(tie) && !after.has(tie)) ? 'later' : 'tied';
}
