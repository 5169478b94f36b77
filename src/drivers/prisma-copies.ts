import { HookonceError } from '../common/errors.ts';
import type { Client } from './prisma-lend.ts';

type Binding = [transaction: { id: string }, ...scope: unknown[]];

/** Not public. It is how `$transaction` makes its `tx` from a client. */
function bind(client: Client, ...binding: Binding): Client {
  return Object(client)._createItxClient(...binding);
}

/** Makes more than one `tx` for a transaction, each with an extension of its own. Prisma cannot extend a `tx`. */
export class TransactionCopies {
  /** The client on which to call `$transaction`, once. */
  readonly opener: Client;
  readonly #client: Client;
  #binding: Binding | undefined;
  #last: Binding[0] | undefined;

  constructor(client: Client) {
    const noteAndBind = (...binding: Binding) => {
      this.#binding = binding;
      return bind(client, ...binding);
    };
    this.opener = Object.create(client, { _createItxClient: { value: noteAndBind } });
    this.#client = client;
  }

  /** Also cuts the last copy off from the transaction, since its `$parent` lacks the extension. */
  next(extension: object): Client {
    if (!this.#binding) {
      const problem = "prismaDriver cannot guard this client's tx. Pass one whose $transaction no extension replaces,";
      throw new HookonceError('incompatible_database', `${problem} of a Prisma version that hookonce supports.`);
    }
    const [transaction, ...scope] = this.#binding;
    if (this.#last) this.#last.id = 'ended';
    this.#last = { ...transaction };
    return bind(this.#client.$extends(extension), this.#last, ...scope);
  }
}
