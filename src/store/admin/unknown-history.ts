/*
 * An event fails with this code when a record from before a cut-over may or may not stand for it.
 * A retry by its id is a person's word that it has not taken effect. No other retry makes it run.
 */
const CODE = 'unknown_history';

interface Recorded {
  readonly status: string;
  readonly errors: readonly { readonly code?: string }[];
}

export function hasUnknownHistory({ status, errors }: Recorded): boolean {
  return status === 'failed' && errors.at(-1)?.code === CODE;
}

/** SQL for an event that would fail that way again after a bulk retry, even if it has been skipped since. */
export const NEEDS_CONFIRMATION: string = `(errors -> -1 ->> 'code' = '${CODE}' AND NOT is_confirmed)`;
