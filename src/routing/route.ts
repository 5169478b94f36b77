import type { Handler } from '../attempt/job.ts';
import type { KeyFunctions } from '../attempt/keys.ts';
import type { StandardSchema } from './payload.ts';

/** A registered handler, with its options settled. */
export interface Route extends Handler, KeyFunctions {
  /** The name that it was registered under: a type, `prefix.*` or `*`. */
  readonly pattern: string;
  readonly mode: 'inline' | 'deferred';
  /** How many events may share a transaction. */
  readonly batch: number;
  readonly payload?: StandardSchema;
}
