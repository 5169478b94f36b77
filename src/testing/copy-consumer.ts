import type { Interceptor } from '../attempt/run-handler.ts';
import { ignore } from '../common/errors.ts';
import type { Logger } from '../common/log.ts';
import type { Consumer } from '../consumer/consumer.ts';
import { createConsumer } from '../consumer/create-consumer.ts';
import type { ConsumerOptions } from '../consumer/options.ts';
import { type Parts, partsOf } from '../consumer/parts.ts';
import type { EventShape } from '../providers/provider.ts';
import { containCopy } from './redirect/consumer.ts';
import type { Sandbox } from './sandbox.ts';

export type Copy = Consumer<Record<string, EventShape>, unknown, unknown>;

export interface CopyParts extends Required<Pick<ConsumerOptions, 'db' | 'schema' | 'sources'>> {
  readonly sandbox: Sandbox;
  readonly interceptor: Interceptor;
}

const SILENT: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };

/** No retry comes by itself in the middle of a test. */
const BACKOFF_MS = 3_600_000;

/**
 * A consumer with the same handlers, and with nothing that reaches the world outside. Options are taken over by name,
 * so that senders, `onAlert`, the archive, a legacy table and any later option are left behind.
 */
export function copyConsumer({ options, routes, db }: Parts, parts: CopyParts): Copy {
  const { sandbox, interceptor, sources, ...storage } = parts;
  const { timeoutMs, respondWithResult, outbox = {} } = options;
  const copy = createConsumer({
    ...storage,
    ...(timeoutMs !== undefined && { timeoutMs }),
    ...(respondWithResult !== undefined && { respondWithResult }),
    // A test has no address, and a list of them may be fetched from the provider.
    sources: mapValues(sources, (provider) => ({ ...provider, allowedIps: undefined, rateLimit: undefined })),
    outbox: mapValues(outbox, () => async () => {}),
    logger: SILENT,
  });
  const inside = partsOf('createTestConsumer', copy);
  inside.copiedFrom.add(db);
  for (const { source, route } of routes.all()) {
    inside.routes.add(source, [route.pattern], { ...route, retry: { ...route.retry, backoffMs: () => BACKOFF_MS } });
  }
  inside.interceptors.add(interceptor).add(sandbox.intercept);
  containCopy(copy, inside.receiver, sandbox);
  return copy as Copy;
}

function mapValues<From, To>(record: Record<string, From>, change: (value: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value)]));
}
