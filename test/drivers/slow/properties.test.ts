import { randomHandlers } from '../../properties/joining-suite.ts';
import { drizzlePg } from '../drizzle-libraries.ts';
import { libraryBackend } from '../library-suite.ts';
import { postgresJs4 } from '../postgres-js-libraries.ts';

randomHandlers({ 'Drizzle on pg': libraryBackend(drizzlePg), 'postgres.js': libraryBackend(postgresJs4) });
