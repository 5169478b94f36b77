import type { SchemaFacts, ServerFacts } from '../../store/admin/inspection.ts';
import type { Backlog } from '../../store/admin/stats.ts';
import { count, duration } from '../output/text.ts';
import { commandFor, type DatabaseFlags } from './target.ts';

export interface Finding {
  readonly check:
    | 'connection'
    | 'version'
    | 'writes'
    | 'durability'
    | 'privileges'
    | 'migration'
    | 'backlog'
    | 'failures';
  /** A problem breaks hookonce's promise or needs a person. A warning may be as intended. */
  readonly level: 'ok' | 'warning' | 'problem';
  readonly message: string;
  readonly fix?: string;
}

type Verdict = Omit<Finding, 'check'>;

const MIN_MAJOR = 13;

export const ok = (message: string): Verdict => ({ level: 'ok', message });
export const problem = (message: string, fix: string): Verdict => ({ level: 'problem', message, fix });
const warning = (message: string, fix: string): Verdict => ({ level: 'warning', message, fix });

/** Whatever is wrong, or else that all is well. */
function findings(check: Finding['check'], allIsWell: string, ...verdicts: (Verdict | false)[]): Finding[] {
  const wrong = verdicts.filter((verdict) => verdict !== false);
  return (wrong.length > 0 ? wrong : [ok(allIsWell)]).map((verdict) => ({ check, ...verdict }));
}

export function serverFindings(server: ServerFacts): Finding[] {
  const { database, role, version, major, encoding, isStandby, isReadOnly } = server;
  return [
    ...findings('connection', `Connected to "${database}" as "${role}".`),
    ...findings(
      'version',
      `PostgreSQL ${version}.`,
      major < MIN_MAJOR && problem(`PostgreSQL ${version} is too old.`, `Upgrade to ${MIN_MAJOR} or later.`),
    ),
    ...findings(
      'writes',
      'The server is a primary, and takes writes.',
      isStandby && problem('This server is a standby, so nothing can be stored.', 'Connect to the primary.'),
      isReadOnly &&
        !isStandby &&
        problem(
          'Transactions are read-only, so nothing can be stored.',
          'Turn default_transaction_read_only off for this role and database. Some hosts set it when the disk is full.',
        ),
      !['UTF8', 'SQL_ASCII'].includes(encoding) &&
        problem(`The encoding ${encoding} cannot hold all text.`, "Use a database created with ENCODING 'UTF8'."),
    ),
  ];
}

export function durabilityFindings({ settings }: ServerFacts, { ownUnlogged, otherUnlogged }: SchemaFacts): Finding[] {
  const turnOn = (name: string) => `Set ${name} = on in the server's configuration, and reload it`;
  return findings(
    'durability',
    'Commits are written to disk, and no table is unlogged.',
    settings.fsync === 'off' &&
      problem('fsync is off: a power cut can lose events that were acknowledged.', `${turnOn('fsync')}.`),
    settings.full_page_writes === 'off' &&
      warning(
        'full_page_writes is off: a power cut can corrupt a table.',
        `${turnOn('full_page_writes')}, unless its storage never writes half a page.`,
      ),
    settings.synchronous_commit === 'off' &&
      warning(
        "synchronous_commit is off. hookonce turns it on for its own transactions, but a crash can lose your others'.",
        'Set synchronous_commit = on for the server, database or role, unless that loss is acceptable.',
      ),
    ownUnlogged.length > 0 &&
      problem(
        `A crash empties the unlogged ${ownUnlogged.join(', ')}: work is then lost, or done twice.`,
        `Run: ${ownUnlogged.map((table) => `ALTER TABLE ${table} SET LOGGED;`).join(' ')}`,
      ),
    otherUnlogged.length > 0 &&
      warning(
        `A crash empties the unlogged ${otherUnlogged.join(', ')}, while events stay completed.`,
        'If a handler writes there, run ALTER TABLE … SET LOGGED.',
      ),
  );
}

export function privilegeFindings({ role }: ServerFacts, { grants }: SchemaFacts): Finding[] {
  return findings(
    'privileges',
    "The role may use hookonce's tables and functions.",
    grants.length > 0 &&
      problem(`The role "${role}" lacks privileges that hookonce needs.`, `As the owner, run: ${grants.join(' ')}`),
  );
}

export function backlogFindings({ events, messages }: Backlog, stalledMs: number, flags: DatabaseFlags): Finding[] {
  const failed = (amount: number, noun: string, command: string) =>
    amount > 0 &&
    problem(
      `${count(amount, noun)} failed for good.`,
      `See why, fix the cause, and retry: ${commandFor(flags, `${command} list --status failed`)}`,
    );
  return [
    ...findings(
      'backlog',
      `${count(events.pending, 'event')} and ${count(messages.pending, 'message')} are pending. None is overdue.`,
      stalledMs > 0 &&
        problem(
          `Work has been due for ${duration(stalledMs)} with no worker on it.`,
          `Start a worker that knows its type or kind, or add more. See what waits: ${commandFor(
            flags,
            `${events.oldestDueMs >= messages.oldestDueMs ? 'events' : 'outbox'} list --status pending`,
          )}`,
        ),
    ),
    ...findings(
      'failures',
      'No event or message has failed.',
      failed(events.failed, 'event', 'events'),
      failed(messages.failed, 'message', 'outbox'),
    ),
  ];
}
