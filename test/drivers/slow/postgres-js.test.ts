import { libraryConformance } from '../library-suite.ts';
import { postgresJs3, postgresJs4 } from '../postgres-js-libraries.ts';

libraryConformance('postgres.js 3', postgresJs3);
libraryConformance('postgres.js 4', postgresJs4);
