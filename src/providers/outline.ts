// Without a vendor's types, a payload is typed by its outline: what every event has, and the rest as `unknown`.
// Each outline is an alias that its module does not export, which a user's compiler can write out in a declaration.

/** An object of which nothing more is known. */
export interface Fields {
  readonly [field: string]: unknown;
}

/** An object of which only its `id` is known. */
export interface Entity<Id = string> extends Fields {
  readonly id: Id;
}
