// There is no "processing" status: a running attempt is a held lock, which a crash releases.
// JSON that came from outside is kept as bytes or text, since jsonb refuses some valid JSON.
const events = `
CREATE TABLE {schema}.events (
  source          text COLLATE "C" NOT NULL,
  id              text COLLATE "C" NOT NULL,
  type            text COLLATE "C" NOT NULL,
  status          text NOT NULL,
  reason          text,
  finished        boolean NOT NULL GENERATED ALWAYS AS
                    (status = 'completed' OR (status = 'skipped' AND reason <> 'unhandled')) STORED,
  alerted         boolean NOT NULL DEFAULT false,
  ran_alone       boolean NOT NULL DEFAULT false,
  attempts        integer NOT NULL DEFAULT 0,
  failures        integer NOT NULL DEFAULT 0,
  duplicates      integer NOT NULL DEFAULT 0,
  postponements   integer NOT NULL DEFAULT 0,
  crashes         integer NOT NULL DEFAULT 0,
  occurred_at     timestamptz,
  received_at     timestamptz NOT NULL DEFAULT now(),
  updated_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
  due_at          timestamptz,
  backoff_until   timestamptz,
  leased_until    timestamptz,
  postponed_since timestamptz,
  waits_for       text COLLATE "C",
  errors          jsonb NOT NULL DEFAULT '[]',
  result          text,
  headers         text,
  body            bytea,
  PRIMARY KEY (source, id),
  CONSTRAINT event_has_identity CHECK (source <> '' AND id <> ''),
  CONSTRAINT event_status_is_known CHECK (status IN ('pending', 'completed', 'skipped', 'failed')),
  CONSTRAINT event_reason_is_known CHECK (reason IN ('unhandled', 'stale', 'once', 'mode', 'handler', 'manual')),
  CONSTRAINT only_skipped_events_have_a_reason CHECK ((status = 'skipped') = (reason IS NOT NULL)),
  CONSTRAINT only_completed_events_have_a_result CHECK (result IS NULL OR status = 'completed'),
  CONSTRAINT only_pending_events_are_due CHECK ((status = 'pending') = (due_at IS NOT NULL)),
  CONSTRAINT only_pending_events_wait CHECK (status = 'pending' OR (backoff_until, leased_until, waits_for) IS NULL),
  CONSTRAINT events_to_run_keep_their_body CHECK (status IN ('completed', 'skipped') OR (body, headers) IS NOT NULL),
  CONSTRAINT event_counts_are_not_negative CHECK (least(attempts, failures, duplicates, postponements, crashes) >= 0)
)`;

// Several times cheaper than the default. It needs version 14, and a server that was built with it.
const compression = `
DO $$ BEGIN
  EXECUTE 'ALTER TABLE {schema}.events ALTER body SET COMPRESSION lz4';
EXCEPTION WHEN syntax_error OR feature_not_supported THEN
END $$`;

const eventIndexes = [
  `CREATE INDEX events_received ON {schema}.events (received_at)`,
  `CREATE INDEX events_due ON {schema}.events (due_at) WHERE status = 'pending'`,
  `CREATE INDEX events_failed ON {schema}.events (received_at) WHERE status = 'failed'`,
  `CREATE INDEX events_unhandled ON {schema}.events (source, type, received_at) WHERE reason = 'unhandled'`,
  `CREATE INDEX events_to_prune ON {schema}.events (updated_at)
   WHERE status IN ('completed', 'skipped') AND body IS NOT NULL`,
];

// The id is also the idempotency key, and a message's key determines it.
const messages = `
CREATE TABLE {schema}.messages (
  id             uuid PRIMARY KEY,
  kind           text COLLATE "C" NOT NULL,
  key            text,
  source         text COLLATE "C",
  event_id       text COLLATE "C",
  status         text NOT NULL DEFAULT 'pending',
  ran_alone      boolean NOT NULL DEFAULT false,
  attempts       integer NOT NULL DEFAULT 0,
  postponements  integer NOT NULL DEFAULT 0,
  crashes        integer NOT NULL DEFAULT 0,
  created_at     timestamptz NOT NULL DEFAULT now(),
  updated_at     timestamptz NOT NULL DEFAULT clock_timestamp(),
  first_tried_at timestamptz,
  due_at         timestamptz,
  lease          uuid,
  leased_until   timestamptz,
  errors         jsonb NOT NULL DEFAULT '[]',
  payload        text,
  CONSTRAINT message_status_is_known CHECK (status IN ('pending', 'sent', 'skipped', 'failed')),
  CONSTRAINT only_pending_messages_are_due CHECK ((status = 'pending') = (due_at IS NOT NULL)),
  CONSTRAINT only_pending_messages_are_leased CHECK (lease IS NULL OR status = 'pending'),
  CONSTRAINT message_lease_has_an_end CHECK ((lease IS NULL) = (leased_until IS NULL)),
  CONSTRAINT messages_to_send_keep_their_payload CHECK (status IN ('sent', 'skipped') OR payload IS NOT NULL),
  CONSTRAINT message_origin_is_whole CHECK ((source IS NULL) = (event_id IS NULL)),
  CONSTRAINT message_counts_are_not_negative CHECK (least(attempts, postponements, crashes) >= 0)
)`;

const messageIndexes = [
  `CREATE INDEX messages_created ON {schema}.messages (created_at)`,
  `CREATE INDEX messages_due ON {schema}.messages (due_at) WHERE status = 'pending'`,
  `CREATE INDEX messages_failed ON {schema}.messages (created_at) WHERE status = 'failed'`,
  `CREATE INDEX messages_to_prune ON {schema}.messages (updated_at)
   WHERE status IN ('sent', 'skipped') AND payload IS NOT NULL`,
  `CREATE INDEX messages_to_delete ON {schema}.messages (created_at) WHERE payload IS NULL AND key IS NULL`,
];

// The source and the event are null for a key that hooks.once took.
const onceKeys = `
CREATE TABLE {schema}.once_keys (
  key      text COLLATE "C" PRIMARY KEY,
  source   text COLLATE "C",
  event_id text COLLATE "C",
  taken_at timestamptz NOT NULL DEFAULT now()
)`;

// The time of the newest committed event, and for each event with that time, its id, its type and whether it ran.
const latestKeys = `
CREATE TABLE {schema}.latest_keys (
  source  text COLLATE "C" NOT NULL,
  key     text COLLATE "C" NOT NULL,
  time_ns numeric NOT NULL,
  version bigint NOT NULL,
  events  jsonb NOT NULL,
  PRIMARY KEY (source, key)
)`;

// Written with the failure that it reports, and deleted once delivered.
const alerts = `
CREATE TABLE {schema}.alerts (
  id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  attempts integer NOT NULL DEFAULT 0 CHECK (attempts >= 0),
  due_at   timestamptz NOT NULL DEFAULT now(),
  alert    text NOT NULL
)`;

// Named times, by which processes agree on whose turn it is and on what has been reported.
const marks = `
CREATE TABLE {schema}.marks (
  name text COLLATE "C" PRIMARY KEY,
  at   timestamptz NOT NULL
)`;

export const TABLES: readonly string[] = [
  events,
  compression,
  ...eventIndexes,
  messages,
  ...messageIndexes,
  onceKeys,
  latestKeys,
  alerts,
  marks,
];
