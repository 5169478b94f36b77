import { withDeadline } from '../common/deadline.ts';
import { errorFields } from '../common/log.ts';
import { Refusal } from '../common/refusal.ts';
import type { Incoming } from './incoming.ts';

const READ_MS = 30_000;

/** The exact bytes that were sent. Reading stops as soon as there are more than `maxBytes`. */
export async function readBody({ headers, body }: Incoming, maxBytes: number): Promise<Uint8Array> {
  if ('consumed' in body) {
    const problem = 'The body was already read or parsed, and the signature can only be checked against the raw body.';
    throw new Refusal('body_already_parsed', `${problem} ${body.consumed}`);
  }
  if (Number(headers['content-length']) > maxBytes) throw tooLarge(maxBytes);
  try {
    return await withDeadline(READ_MS, `It took more than ${READ_MS} ms.`, (signal) => collect(body, maxBytes, signal));
  } catch (error) {
    if (error instanceof Refusal) throw error;
    const problem = 'The body did not arrive whole. If this recurs, check the timeouts of any proxy in front.';
    throw new Refusal('invalid_body', problem, { error: errorFields(error).error });
  }
}

/** Chunks are copied into one buffer, since a list of millions of tiny ones would far outweigh their bytes. */
async function collect(
  chunks: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
  maxBytes: number,
  signal: AbortSignal,
): Promise<Uint8Array> {
  let buffer = Buffer.alloc(0);
  let length = 0;
  for await (const chunk of chunks) {
    signal.throwIfAborted();
    const needed = length + chunk.length;
    if (needed > maxBytes) throw tooLarge(maxBytes);
    if (needed > buffer.length) buffer = Buffer.concat([buffer], Math.min(Math.max(needed, length * 2), maxBytes));
    buffer.set(chunk, length);
    length = needed;
  }
  return buffer.subarray(0, length);
}

function tooLarge(maxBodyBytes: number): Refusal {
  const problem = `The body is larger than ${maxBodyBytes} bytes. If real events are that large, raise maxBodyBytes.`;
  return new Refusal('body_too_large', problem, { maxBodyBytes });
}
