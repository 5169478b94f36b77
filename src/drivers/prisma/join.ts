import { bindContext, currentContext, inEmptyContext } from '../../guard/context.ts';
import { destinationOf } from '../../guard/joining.ts';
import { addSeam } from '../seams.ts';
import { type Client, LIBRARY, poolOf, type Request, type Route, type Transaction, transactionOf } from './client.ts';
import { type CallbackCall, type ListCall, nestCallback, nestList, notAnOperation } from './nested-transaction.ts';
import { sendRequest } from './send-request.ts';

/** Sends a handler's operations and transactions, on `client` or any extension of it, through the handler's guard. */
export function joinClient({ _originalClient: original }: Client): void {
  // A socket keeps the context that it was made in. The application's pool sees to that itself, and needs the
  // context, since the caller may be the handler of a consumer that has only the pool.
  const detached = <T>(work: () => T) => (poolOf(original) ? work() : inEmptyContext(work));

  /** Calls `join` if the call belongs in an event's transaction, and otherwise `pass`. */
  function dispatch(
    transaction: Transaction | undefined,
    join: (route: Route) => Promise<unknown>,
    pass: () => unknown,
  ) {
    if (transaction?.route) return join(transaction.route);
    // A transaction of Prisma's was opened outside, and has a connection of its own.
    const destination = transaction ? undefined : destinationOf(original);
    if (!destination) return pass();
    if (destination instanceof Promise) return destination.then(pass);
    const session = destination.checkOut();
    return join({ session, isNested: false }).finally(() => session.release());
  }

  addSeam(LIBRARY, original, '_transactionWithCallback', (self, args, proceed) => {
    const call = args[0] as CallbackCall;
    const pass = () => {
      if (!currentContext()) return proceed(args);
      // Awaited in the caller's context, since an operation starts only when it is awaited.
      const callback = bindContext(async (tx: Client) => await call.callback(tx));
      return detached(() => proceed([{ ...call, callback }]));
    };
    return dispatch(transactionOf(self), (route) => nestCallback(self, route, call), pass);
  });

  addSeam(LIBRARY, original, '_transactionWithArray', (self, args, proceed) => {
    const call = args[0] as ListCall;
    const mistakes = call.promises.filter(notAnOperation);
    // Let Prisma throw its own error for a list that holds something other than its operations.
    if (mistakes.length > 0) return proceed([{ promises: mistakes }]);
    return dispatch(
      transactionOf(self),
      (route) => nestList(self, route, call),
      () => proceed(args),
    );
  });

  addSeam(LIBRARY, original._requestHandler, 'request', (_self, args, proceed) => {
    const request = args[0] as Request;
    return dispatch(
      request.transaction,
      (route) => sendRequest(route, request),
      () => detached(() => proceed(args)),
    );
  });
}
