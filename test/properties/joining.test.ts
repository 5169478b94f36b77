import { defaultBackend } from '../support/backends.ts';
import { randomHandlers } from './joining-suite.ts';

randomHandlers({ pg: defaultBackend });
