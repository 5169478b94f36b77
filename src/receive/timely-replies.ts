import type { Outcome } from '../attempt/job.ts';
import { within } from '../common/deadline.ts';
import { errorFields, type LogFields, type Logger } from '../common/log.ts';
import type { Provider } from '../providers/provider.ts';
import type { Routed } from '../routing/create-job.ts';
import type { Deliveries } from '../schedule/deliveries.ts';
import { Handover } from '../schedule/handover.ts';
import type { HandlerName } from '../store/admin/workers.ts';
import { PENDING } from '../store/events/event.ts';
import type { RecentWorkers } from './recent-workers.ts';

/** Once a reply is due, how long each step may wait for the database before the next is tried. */
const STEP_MS = 200;

const NO_WORKER =
  'The event is not finished, and its provider will soon stop waiting. A worker would have saved the reply, but none ' +
  'that has this handler was seen lately. Call start(), or drain() every few minutes.';

export interface TimelyReplyParts {
  readonly deliveries: Deliveries;
  readonly recentWorkers: RecentWorkers;
  readonly log: Logger;
}

export interface VerifiedRequest {
  readonly provider: Provider;
  readonly routed: readonly Routed[];
  /** By `performance.now()`. */
  readonly arrivedAt: number;
  readonly freezesAfterReply: boolean | undefined;
}

/**
 * Has a request's events attempted or stored, and answers `pending` where a late reply or an error would do harm.
 * That takes away the provider's retry, so an inline event gets it only if it is stored and a worker has its handler.
 */
export class TimelyReply {
  /** May go on after the reply. */
  readonly work: Promise<Outcome[]>;
  readonly handover: Handover;
  readonly #parts: TimelyReplyParts;
  readonly #request: VerifiedRequest;
  /** Set if the handler runs before the reply. */
  readonly #handler: HandlerName | undefined;
  #hasEnded = false;

  constructor(parts: TimelyReplyParts, request: VerifiedRequest) {
    const { provider, routed, arrivedAt } = request;
    const only = routed.length === 1 ? routed[0] : undefined;
    const { replyTimeoutMs: timeoutMs } = provider;
    // What is left over is for storing the event, and for the network.
    const marginMs = Math.min(Math.max(1000, timeoutMs / 5), timeoutMs / 2);
    this.handover = new Handover(arrivedAt + timeoutMs - marginMs);
    this.#parts = parts;
    this.#request = request;
    if (typeof only?.route === 'object' && only.route.mode === 'inline') {
      this.#handler = { source: only.event.source, pattern: only.route.pattern };
    }
    const { deliveries } = parts;
    this.work = only ? deliveries.accept(only, this.handover).then((one) => [one]) : deliveries.store(routed);
  }

  /** Resolves to the outcomes to reply with. */
  async outcomes(): Promise<Outcome[]> {
    let timer: NodeJS.Timeout | undefined;
    const outcomes = await new Promise<Outcome[]>((resolve, reject) => {
      timer = setTimeout(() => this.#storeWhenDue().then(resolve, reject), this.handover.msLeft);
      this.work.then(resolve, reject);
    }).finally(() => {
      clearTimeout(timer);
      this.#hasEnded = true;
    });

    const isStoredFailure = outcomes[0]?.kind === 'retrying' || outcomes[0]?.kind === 'postponed';
    const isSaved = isStoredFailure && this.#request.provider.penalizesErrors && (await this.#hasWorker());
    return isSaved ? [{ kind: 'settled', state: PENDING }] : outcomes;
  }

  async #hasWorker(): Promise<boolean> {
    return !this.#handler || this.#parts.recentWorkers.hasHandler(this.#handler, this.handover.msLeft + STEP_MS);
  }

  /** The attempt may go on beside the stored row. Its claim still decides, so the event commits once. */
  async #storeWhenDue(): Promise<Outcome[]> {
    const { deliveries, log } = this.#parts;
    const { routed, freezesAfterReply } = this.#request;
    const { work, handover } = this;
    const hasWorker = await this.#hasWorker();
    if (!hasWorker && !this.#hasEnded) log.warn(aboutAll(routed), NO_WORKER);
    if (!hasWorker || this.#hasEnded) return work;

    // The row may be there already, or be finished by now. Neither makes this delivery a duplicate.
    const stored = deliveries
      .store(routed, { priority: 'reply' })
      .then((all) => all.map((one): Outcome => ('state' in one ? { kind: 'settled', state: one.state } : one)));
    handover.stored = stored.then(([first]) => first as Outcome);
    const storeEnded = Promise.allSettled([handover.stored]);
    // A frozen process would keep the event's locks. And a store that is not answered may need the attempt's connection.
    if (freezesAfterReply || !(await within(STEP_MS, storeEnded))) handover.rollBack();
    if (freezesAfterReply) await within(2 * STEP_MS, Promise.allSettled([work]));
    try {
      const outcomes = await stored;
      log.info(aboutAll(routed), 'The reply was due before the event had finished, so it is stored and acknowledged.');
      work.catch((error: unknown) => {
        log.warn({ ...aboutAll(routed), ...errorFields(error) }, 'The attempt ended early. The worker runs the event.');
      });
      return outcomes;
    } catch {
      // An attempt that is running may yet finish. One that is not rejects with the same error.
      return work;
    }
  }
}

/** For the log. */
export function aboutAll(routed: readonly Routed[]): LogFields {
  const { source, id, type } = routed[0]?.event ?? {};
  return routed.length === 1 ? { source, eventId: id, type } : { source, events: routed.length };
}
