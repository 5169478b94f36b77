import { describe } from 'vitest';
import { driverConformance } from '../drivers/conformance.ts';
import { libraryBackend } from '../drivers/library-suite.ts';
import { networkFaults } from '../drivers/network-faults.ts';
import { databaseUrl } from '../support/backends.ts';
import { prismaOnPool } from './library.ts';

describe.runIf(databaseUrl)("Prisma on the application's pool", () => {
  driverConformance(libraryBackend(prismaOnPool, { unusual: true }));
  networkFaults(libraryBackend(prismaOnPool));
});
