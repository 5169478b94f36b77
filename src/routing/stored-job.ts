import { describeStored } from '../providers/describe-stored.ts';
import type { Provider } from '../providers/provider.ts';
import type { RawEvent } from '../store/events/event.ts';
import { createJob, jobThatCannotRun, type RoutedJob, routeEvent } from './create-job.ts';
import type { Routes } from './routes.ts';

/** The worker's job for a stored event. With `failure`, the body is not even read, since that may be what kills workers. */
export function createStoredJob(
  routes: Routes,
  event: RawEvent,
  provider: Provider,
  failure: Error | undefined,
): RoutedJob | Promise<RoutedJob> {
  if (failure) return jobThatCannotRun('worker', routeEvent(routes, event, provider), failure);
  return createJob('worker', routeEvent(routes, event, provider, describeStored(event, provider)));
}
