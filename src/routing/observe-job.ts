import type { Blocked, Job, Outcome } from '../attempt/job.ts';
import type { AttemptOutcome, Observers, Watched } from '../common/observers.ts';
import { tenantField } from '../common/tenant.ts';
import type { RoutedJob } from './create-job.ts';
import type { Route } from './route.ts';

type Attempt = (job: Job) => Promise<Outcome | Blocked>;

/** Calls `run`, with the observers watching from the handler's start until the event's fate is stored. */
export function observeJob(observers: Observers, job: RoutedJob, run: Attempt): Promise<Outcome | Blocked> {
  const { route } = job;
  const isUnobserved = observers.isEmpty || typeof route === 'string';
  return isUnobserved ? run(job) : observe(observers, job, route, run);
}

async function observe(observers: Observers, job: Job, route: Route, run: Attempt): Promise<Outcome | Blocked> {
  const { tenant, source, id: eventId, type } = job.event;
  const facts = { ...tenantField(tenant), source, eventId, type, pattern: route.pattern, by: job.by };
  let attempt: number | undefined;
  let failure: { error: unknown } | undefined;
  let watched: Watched<AttemptOutcome> | undefined;

  // Begun only when needed, since finding a duplicate or a busy lock is no attempt.
  const watch = () => (watched ??= observers.watch((observer) => observer.attempt?.({ ...facts, attempt })));

  const observedJob: Job = {
    ...job,
    route: { ...route, handler: (context) => watch().run(() => route.handler(context)) },
    onRun(stored) {
      // Only `rerunConflicts`, or a batch that was rolled back, starts the handler a second time.
      watched?.end('conflict');
      watched = undefined;
      attempt = (stored?.attempts ?? 0) + 1;
      job.onRun?.(stored);
    },
    onFailure(error) {
      failure = { error };
      watch().stopClock();
    },
  };

  try {
    const outcome = await run(observedJob);
    if (watched || outcome.kind === 'settled') watch().end(outcomeOf(outcome), failure?.error);
    return outcome;
  } catch (error) {
    watched?.end('unknown', failure?.error ?? error);
    throw error;
  }
}

function outcomeOf(outcome: Outcome | Blocked): AttemptOutcome {
  if (outcome.kind === 'retrying' || outcome.kind === 'postponed') return outcome.kind;
  if (outcome.kind === 'settled' && outcome.state.status !== 'pending') return outcome.state.status;
  // The handler ran, and yet the event was left to someone else.
  return 'conflict';
}
