export interface Index {
  readonly name: string;
  readonly unique?: boolean;
  /** What follows ON in CREATE INDEX, such as `{schema}.events (source, id) WHERE due_at IS NOT NULL`. */
  readonly on: string;
}

/**
 * A migration has three steps, so that it can run beside deliveries. A crash can leave the first two half done, and
 * the previous release must go on working with that. In all SQL, `{schema}` stands for the consumer's schema.
 */
export interface Migration {
  readonly name: string;
  /** Releases from before this migration cannot work with its result, and refuse to start. */
  readonly breaking: boolean;
  /** Step 1: quick statements that can be run twice, such as `ALTER TABLE ... ADD COLUMN IF NOT EXISTS`. */
  readonly columns?: readonly string[];
  /** Step 2: indexes on existing tables, built without blocking writes. Each needs a name that nothing has yet. */
  readonly indexes?: readonly Index[];
  /** Step 3: one transaction, with the row in the history. Deliveries wait for it, so it must not scan a table. */
  readonly statements: readonly string[];
  /** The existing tables that steps 1 and 3 alter, by their bare names, in the order that a delivery uses them. */
  readonly lockedTables?: readonly string[];
}
