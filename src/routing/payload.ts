import { withDeadline } from '../common/deadline.ts';
import { HookonceError } from '../common/errors.ts';

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Result<Output> = { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** The part of Standard Schema 1 that we use. Zod, Valibot, ArkType and others have it. */
export interface StandardSchema<Output = unknown> {
  readonly '~standard': {
    readonly validate: (value: unknown) => Result<Output> | Promise<Result<Output>>;
    readonly types?: { readonly output: Output } | undefined;
  };
}

const MAX_ISSUES = 5;

/** Resolves to the schema's output. */
export async function checkPayload(schema: StandardSchema, payload: unknown, timeoutMs: number): Promise<unknown> {
  const timedOut = `The payload's schema timed out after ${timeoutMs} ms.`;
  const result = await withDeadline(timeoutMs, timedOut, () => schema['~standard'].validate(payload));
  if (!result.issues) return result.value;

  const shown = result.issues.slice(0, MAX_ISSUES).map(describeIssue);
  if (result.issues.length > MAX_ISSUES) shown.push(`and ${result.issues.length - MAX_ISSUES} more`);
  const problem = `The payload does not fit its schema (${shown.join('; ')}).`;
  throw new HookonceError('invalid_payload', `${problem} Correct the schema, then retry the event.`);
}

function describeIssue({ path = [], message }: Issue): string {
  const names = Array.from(path, (step) => String(typeof step === 'object' ? step.key : step));
  return names.length > 0 ? `${names.join('.')}: ${message}` : message;
}
