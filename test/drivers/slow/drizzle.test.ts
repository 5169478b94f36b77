import { drizzlePg, drizzlePostgresJs3, drizzlePostgresJs4 } from '../drizzle-libraries.ts';
import { libraryConformance } from '../library-suite.ts';

libraryConformance('Drizzle on pg', drizzlePg);
libraryConformance('Drizzle on postgres.js 3', drizzlePostgresJs3);
libraryConformance('Drizzle on postgres.js 4', drizzlePostgresJs4);
