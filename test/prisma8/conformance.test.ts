import { libraryConformance } from '../drivers/library-suite.ts';
import { prisma8 } from './library.ts';

libraryConformance('Prisma 8', prisma8);
