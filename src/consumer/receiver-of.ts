import { invalidOption } from '../common/check.ts';
import { RECEIVER_OF, type Receive } from '../receive/incoming.ts';

/** Any consumer that has a source of that name. */
export interface HasSource<Source extends string> {
  readonly handle: (source: Source, request: Request) => Promise<Response>;
}

/** How an adapter reaches the code behind `handle`. Throws at once if the consumer or the source is wrong. */
export function receiverOf(adapter: string, hooks: unknown, source: string): Receive {
  const find = Object(hooks)[RECEIVER_OF];
  if (typeof find !== 'function') throw invalidOption(adapter, 'the first argument must come from createConsumer.');
  return find(adapter, source);
}
