CREATE TABLE accounts (
  customer_id text PRIMARY KEY,
  balance     bigint NOT NULL DEFAULT 0
);
