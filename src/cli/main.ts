#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, InvalidArgumentError } from 'commander';
import { describeError } from '../common/describe-error.ts';
import { printable } from '../common/log.ts';
import { runDemo } from './demo/demo.ts';

const { version, description } = createRequire(import.meta.url)('../../package.json');

const program = new Command('hookonce').description(description).version(version).showHelpAfterError('(see --help)');

program
  .command('demo')
  .description('send one Stripe event several times to a naive handler and to hookonce, then keep serving')
  .option('--db <url>', 'use this PostgreSQL, in the schema hookonce_demo (default: PGlite, in ./.hookonce-demo)')
  .option('--port <number>', 'serve on this port (default: 4242 if it is free)', parsePort)
  .option('--exit', 'stop after the comparison')
  .action(runDemo);

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('It must be a whole number from 0 to 65535.');
}

try {
  await program.parseAsync();
} catch (error) {
  console.error(`hookonce: ${printable(describeError(error).message)}`);
  process.exitCode = 1;
}
