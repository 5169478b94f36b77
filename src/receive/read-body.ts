import { errorFields } from '../common/log.ts';
import { Refusal } from '../common/refusal.ts';
import type { Incoming } from './incoming.ts';

const READ_MS = 30_000;

/** What all unfinished bodies in the process may hold between them, and what each is charged for its connection. */
const BUDGET_BYTES = 64 * 1024 * 1024;
const CONNECTION_BYTES = 16 * 1024;

const EMPTY = Buffer.alloc(0);

/** Oldest first. */
const unfinished = new Set<PartialBody>();
let heldBytes = 0;

/** The exact bytes that were sent, or a `Refusal`, which may be thrown at once. Reading stops past `maxBytes`. */
export function readBody({ headers, body }: Incoming, maxBytes: number): Promise<Uint8Array> {
  if ('consumed' in body) {
    const problem = 'The body was already read or parsed, and the signature can only be checked against the raw body.';
    throw new Refusal('body_already_parsed', `${problem} ${body.consumed}`);
  }
  if (Number(headers['content-length']) > maxBytes) throw tooLarge(maxBytes);

  return new Promise((resolve, reject) => {
    const partial = new PartialBody(maxBytes, resolve, reject);
    body(
      (chunk) => partial.take(chunk),
      (error) => partial.end(error),
    );
  });
}

/**
 * A body that is still arriving, and so not yet known to be authentic. When the budget is spent, the oldest gives way:
 * a provider's body arrives in a moment, so those who stall cannot keep it out.
 */
class PartialBody {
  readonly #maxBytes: number;
  readonly #resolve: (body: Uint8Array) => void;
  readonly #reject: (refusal: Refusal) => void;
  readonly #deadline = setTimeout(() => this.end(new Error(`It took more than ${READ_MS} ms.`)), READ_MS);
  /** One buffer, since a list of millions of tiny chunks would far outweigh their bytes. */
  #buffer = EMPTY;
  #length = 0;

  constructor(maxBytes: number, resolve: (body: Uint8Array) => void, reject: (refusal: Refusal) => void) {
    this.#maxBytes = maxBytes;
    this.#resolve = resolve;
    this.#reject = reject;
    unfinished.add(this);
    this.#charge(CONNECTION_BYTES);
  }

  /** Answers whether more is wanted. */
  take(chunk: Uint8Array): boolean {
    const needed = this.#length + chunk.length;
    if (needed > this.#maxBytes) this.end(tooLarge(this.#maxBytes));
    if (!unfinished.has(this)) return false;
    const size = this.#buffer.length;
    if (needed > size) {
      const grown = Math.min(Math.max(needed, this.#length * 2), this.#maxBytes);
      this.#buffer = Buffer.concat([this.#buffer.subarray(0, this.#length), chunk], grown);
    } else {
      this.#buffer.set(chunk, this.#length);
    }
    this.#length = needed;
    this.#charge(this.#buffer.length - size);
    return unfinished.has(this);
  }

  /** Only the first call counts. */
  end(error?: unknown): void {
    if (!unfinished.delete(this)) return;
    clearTimeout(this.#deadline);
    heldBytes -= CONNECTION_BYTES + this.#buffer.length;
    if (error === undefined) this.#resolve(this.#buffer.subarray(0, this.#length));
    else this.#reject(error instanceof Refusal ? error : cutShort(error));
    this.#buffer = EMPTY;
  }

  #charge(bytes: number): void {
    heldBytes += bytes;
    while (heldBytes > BUDGET_BYTES && unfinished.size > 1) {
      const [oldest] = unfinished;
      oldest?.end(new Refusal('overloaded', 'Too many bodies are arriving at once, and this was the slowest.'));
    }
  }
}

function cutShort(error: unknown): Refusal {
  const problem = 'The body did not arrive whole. If this recurs, check the timeouts of any proxy in front.';
  return new Refusal('invalid_body', problem, { error: errorFields(error).error });
}

function tooLarge(maxBodyBytes: number): Refusal {
  const problem = `The body is larger than ${maxBodyBytes} bytes. If real events are that large, raise maxBodyBytes.`;
  return new Refusal('body_too_large', problem, { maxBodyBytes });
}
