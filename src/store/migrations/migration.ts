export interface Migration {
  readonly name: string;
  /** Releases from before this migration cannot work with its result, and refuse to start. */
  readonly breaking: boolean;
  /** `{schema}` stands for the consumer's schema. */
  readonly statements: readonly string[];
}
