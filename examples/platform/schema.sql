CREATE TABLE tenants (
  -- With no underscore, a name cannot be that of a connected account, such as acct_1.
  name        text PRIMARY KEY CHECK (name ~ '^[a-z0-9-]{1,63}$'),
  secret_box  bytea NOT NULL,
  -- Two tenants with one secret could replay each other's requests.
  secret_hash bytea NOT NULL UNIQUE
);

CREATE TABLE ledger (
  tenant  text NOT NULL,
  invoice text NOT NULL,
  cents   bigint NOT NULL
);
