import { describe } from 'vitest';
import { databaseUrl, pgBackend } from '../../support/backends.ts';
import { driverConformance } from '../conformance.ts';

describe.runIf(databaseUrl)('pg', () => driverConformance(pgBackend()));
