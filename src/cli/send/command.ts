import type { Command } from 'commander';
import { configFlag, examples, parseHttpUrl, wholeNumber } from '../flags.ts';
import type { Terminal } from '../output/terminal.ts';

export function addSendCommand(program: Command, terminal: Terminal): void {
  program
    .command('send')
    .summary('sign a test event and post it')
    .description(
      'Sign a sample event or your own payload as the provider would, and post it. Handlers take it as real.',
    )
    .argument('[source]', 'a source in your config (default: its only one)')
    .addOption(configFlag())
    .option('--provider <name>', 'sign as this provider, with --secret and no config')
    .option('--secret <secret>', 'sign with this secret, and load no config')
    .option('--url <url>', 'where to post (default: where `hookonce serve` listens)', parseHttpUrl)
    .option('--public-url <url>', 'the address to sign, for Square and Twilio (default: --url, as https)', parseHttpUrl)
    .option('--tenant <name>', "post to this tenant's route, and sign with its secret")
    .option('--payload <file>', 'send this file instead of a sample; - reads stdin')
    .option('--type <type>', "the event's type (default: the sample's)")
    .option('--id <id>', "the event's id (default: a new one)")
    .option('--repeat <number>', 'deliver it this many times', wholeNumber(1, 1000), 1)
    .addHelpText(
      'after',
      examples(
        'send stripe --repeat 3',
        'send github --type push --payload push.json',
        'send --provider paddle --secret "$SECRET" --url http://localhost:8080/paddle',
      ),
    )
    .action(async (source, flags) => (await import('./send.ts')).send(terminal, source, flags));
}
