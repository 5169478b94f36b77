import { type Command, Option } from 'commander';
import { bareId } from '../../common/subjects.ts';
import { aSchema } from '../../consumer/options.ts';
import {
  configFlag,
  examples,
  jsonFlag,
  parseAge,
  parseHttpUrl,
  parsePort,
  parseTime,
  refuse,
  sinceFlag,
  untilFlag,
  wholeNumber,
  yesFlag,
} from '../flags.ts';
import type { Terminal } from '../output/terminal.ts';
import { tenantFlags } from '../tenant.ts';
import { durationOf } from '../times.ts';
import { DEFAULT_HOST, DEFAULT_PORT } from './address.ts';

const repeated = (value: string, others: string[] = []) => [...others, value];

/** An age would mean a later time in each run, and take in events that the mended handler has completed. */
const parseFixedTime = (text: string) =>
  durationOf(text) === undefined ? parseTime(text) : refuse('a fixed time such as 2026-01-31T08:00Z, not an age');

/** For a team whose code is in another language. It is never assumed, or a worker in the wrong folder would run with no handlers. */
function allowNoConfig(command: Command): Command {
  const parseSchema = (text: string) => (aSchema.test(text) ? text : refuse(aSchema.expected));
  return command
    .option('--no-config', 'use only the database, for callers of the SQL functions')
    .option('--db <url>', 'with --no-config: the PostgreSQL URL (default: $DATABASE_URL)')
    .option('--schema <name>', "with --no-config: the schema of hookonce's tables", parseSchema);
}

// The URL has no parser, since commander quotes a value that is refused.
function addWorkerFlags(command: Command): Command {
  return allowNoConfig(command)
    .option('--payload-age <age>', 'with --no-config: prune payloads after this long, such as 30d', parseAge)
    .option('--forward <kind>', 'post messages of this kind to your endpoint; may be repeated', repeated)
    .option('--forward-alerts', 'post alerts there too')
    .addOption(new Option('--forward-to <url>', 'that endpoint').env('HOOKONCE_FORWARD_URL'))
    .option('--forward-secret-file <file>', 'holds the secret that signs them (default: $HOOKONCE_FORWARD_SECRET)');
}

export function addConsumerCommands(program: Command, terminal: Terminal): void {
  const configCommand = (name: string) => program.command(name).addOption(configFlag());
  const concurrencyFlag = () =>
    new Option(
      '--concurrency <number>',
      'how many stored events run at once (default: 4 to 6, fewer on a small pool)',
    ).argParser(wholeNumber(1, 1000));

  configCommand('init')
    .summary('write a config file to start from')
    .description('Write a config file to start from. It overwrites nothing.')
    .option('--provider <name>', 'whose webhooks it receives', 'stripe')
    .addHelpText('after', examples('init', 'init --provider github --config hookonce.config.js'))
    .action(async (flags) => (await import('./init.ts')).init(terminal, flags));

  addWorkerFlags(configCommand('serve'))
    .summary('receive webhooks, and run the worker')
    .description('Receive each source at /webhooks/<source>, answer at /health, and run the worker.')
    .addOption(
      new Option('--port <number>', 'the port to listen on').env('PORT').argParser(parsePort).default(DEFAULT_PORT),
    )
    .option('--host <address>', 'the address to listen on; in a container, 0.0.0.0', DEFAULT_HOST)
    .addOption(
      new Option('--dashboard-token <token>', 'serve the dashboard at /dashboard, to whoever has this').env(
        'HOOKONCE_DASHBOARD_TOKEN',
      ),
    )
    .addOption(concurrencyFlag())
    .addHelpText('after', examples('serve', 'serve --host 0.0.0.0 --port 8080 --config src/hooks.ts'))
    .action(async (flags) => (await import('./serve.ts')).serve(terminal, flags));

  addWorkerFlags(configCommand('worker'))
    .summary('run the worker alone')
    .description('Run deferred events and retries, send the outbox, deliver alerts and prune, until stopped.')
    .addOption(concurrencyFlag())
    .addHelpText(
      'after',
      examples('worker', 'worker --concurrency 8', 'worker --no-config --forward receipt --payload-age 30d'),
    )
    .action(async (flags) => (await import('./worker.ts')).worker(terminal, flags));

  allowNoConfig(configCommand('prune'))
    .summary('remove old payloads now')
    .description("Remove old payloads now, through your archive if you have one. The ages default to your retention's.")
    .option('--payload-age <age>', 'remove the payloads of what was settled this long ago, such as 30d', parseAge)
    .option('--id-age <age>', 'delete such rows altogether, so that a redelivery runs again', parseAge)
    .addOption(yesFlag())
    .addOption(jsonFlag())
    .addHelpText('after', examples('prune', 'prune --payload-age 7d'))
    .action(async (flags) => (await import('./prune.ts')).prune(terminal, flags));

  const [tenantFlag, defaultTenantFlag] = tenantFlags();
  allowNoConfig(configCommand('erase'))
    .summary("remove one person's data")
    .description(
      "Remove all that can be personal from a subject's events and their messages. Ids stay, and keys keep working.",
    )
    .argument('<subject>', "an id, such as a customer's")
    .addOption(tenantFlag)
    .addOption(defaultTenantFlag)
    .option('--dry-run', 'count, and erase nothing')
    .addOption(yesFlag())
    .addOption(jsonFlag())
    .addHelpText('after', examples('erase cus_123 --dry-run', 'erase cus_123'))
    .action(async (subject, flags) => (await import('./erase.ts')).erase(terminal, subject, flags));

  configCommand('backfill')
    .summary('recover events that were missed in an outage')
    .description(
      'Go through the list of events at Stripe, Paddle, PayPal or GitHub, and recover those without a record.',
    )
    .argument('<source>', 'a source in your config')
    .addOption(sinceFlag().makeOptionMandatory())
    .addOption(untilFlag())
    .option('--type <type>', 'only this type; may be repeated', repeated)
    .addOption(tenantFlag)
    .addOption(defaultTenantFlag)
    .option('--dry-run', 'list what is missing, and run nothing')
    .option('--trust-key', "take the key as this source's, though it sees no event that the source received")
    .option('--force', 'go on even where an event without a record may have taken effect')
    .addOption(new Option('--api-key <key>', "a key to the provider's API").env('HOOKONCE_API_KEY'))
    .option('--base-url <url>', 'a proxy, a mock or GitHub Enterprise', parseHttpUrl)
    .option('--account <id>', 'for Stripe Connect: the connected account')
    .option('--context <id>', 'for a Stripe organization: an account to list; may be repeated', repeated)
    .option('--hook <hook>', 'for GitHub: owner/repository:id, organization:id, or app')
    .addOption(jsonFlag())
    .addHelpText(
      'after',
      examples('backfill stripe --since 6h --dry-run', 'backfill github --since 2026-01-31 --hook acme/shop:12345'),
    )
    .action(async (source, flags) => (await import('./backfill.ts')).backfill(terminal, source, flags));

  const replay = configCommand('replay')
    .summary('make good what a faulty handler did')
    .description('Run the work in a file for each completed event that matches, once for each name and event.')
    .argument('<name>', 'what this repair is recorded as; use the same to resume it')
    .requiredOption('--work <file>', 'the module whose default export runs for each event, as a handler would')
    .requiredOption('--completed-before <time>', 'when the mended handler was deployed', parseFixedTime)
    .option('--completed-since <time>', 'when the faulty handler was deployed', parseFixedTime)
    .option('--source <name>', 'only this source')
    .option('--type <type>', 'only this type, or prefix.*; may be repeated', repeated)
    .option('--subject <id>', 'only events about this customer, invoice or other object')
    .option('--id <id>', 'only this event', bareId);
  for (const flag of [...tenantFlags(), yesFlag(), jsonFlag()]) replay.addOption(flag);
  replay
    .option('--dry-run', 'list what would happen, and run nothing')
    .addHelpText(
      'after',
      examples(
        'replay missing-tax --work add-tax.ts --type invoice.paid --completed-before 2026-01-31T08:00Z --dry-run',
      ),
    )
    .action(async (name, flags) => (await import('./replay.ts')).replay(terminal, name, flags));
}
