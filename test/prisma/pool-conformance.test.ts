import { describe } from 'vitest';
import { conformanceCases } from '../drivers/conformance.ts';
import { joiningConformance } from '../drivers/joining/index.ts';
import { libraryBackend } from '../drivers/library-suite.ts';
import { networkFaults } from '../drivers/network-faults.ts';
import { databaseUrl } from '../support/backends.ts';
import { prismaOnPool } from './library.ts';

describe.runIf(databaseUrl)("Prisma on the application's pool", () => {
  const backend = libraryBackend(prismaOnPool, { unusual: true });
  conformanceCases(backend);
  joiningConformance(backend);
  networkFaults(libraryBackend(prismaOnPool));
});
