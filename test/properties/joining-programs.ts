import fc from 'fast-check';

/*
 * A program is the list of steps that a handler takes:
 *   write, read  { via }         a query through `tx`, the `instance`, or `here`: the innermost block's connection
 *   duplicate                    a write on the instance that meets a unique violation, which is caught
 *   message, afterCommit         `outbox.add` and `afterCommit`
 *   pause        { turns }       one turn of the event loop, or so many that the event may end meanwhile
 *   throw                        caught by the innermost block, if there is one
 *   parallel     { branches }    `Promise.all`
 *   unawaited    { steps }       a missing `await`
 * A block has `steps` and an `end`: it commits, or it throws or meets a unique violation, rolls back and is caught.
 *   own                          a transaction on the instance
 *   nested                       the library's nested transaction `here`, or a savepoint if it has none
 *   savepoint    { via, name }   SAVEPOINT and ROLLBACK TO by hand, under a name of its own or one that others have
 *   begin                        BEGIN and ROLLBACK by hand, on `tx`
 *   once         { calls }       `hooks.once`: one call, or two with the same key, in turn or together
 */

const step = (kind, fields = {}) => fc.record({ kind: fc.constant(kind), ...fields }, { noNullPrototype: true });
const weighted = (...pairs) => fc.oneof(...pairs.map(([weight, arbitrary]) => ({ weight, arbitrary })));

const LONG = 20;
const via = fc.constantFrom('here', 'here', 'instance', 'tx');
const end = fc.constantFrom('commit', 'commit', 'commit', 'throw', 'throw', 'violation');

const simpleStep = weighted(
  [16, step('write', { via })],
  [5, step('message')],
  [5, step('pause', { turns: fc.constantFrom(1, 1, LONG) })],
  [2, step('read', { via })],
  [2, step('duplicate')],
  [1, step('afterCommit')],
  [1, step('throw')],
);

const listOf = (item, minLength, maxLength) => fc.array(item, { minLength, maxLength, size: 'max' });

/** With `isTangled`, lists are short and mostly blocks and branches, which is where the rules meet. */
function stepsOf(depth, isTangled = false) {
  if (depth === 0) return listOf(simpleStep, 1, 3);
  const steps = stepsOf(depth - 1, isTangled);
  const block = (kind, fields) => step(kind, { ...fields, steps, end });
  const blocks = weighted(
    [5, block('own')],
    [2, block('nested')],
    [3, block('savepoint', { via: fc.constantFrom('tx', 'here'), name: fc.constantFrom('own', 'shared') })],
    [2, block('begin')],
    [2, block('once', { calls: fc.constantFrom('one', 'one', 'two in turn', 'two together') })],
  );
  const branch = fc.oneof(listOf(blocks, 1, 1), steps);
  const anyStep = weighted(
    [isTangled ? 3 : 10, simpleStep],
    [6, blocks],
    [3, step('parallel', { branches: listOf(branch, 2, isTangled ? 2 : 3) })],
    [isTangled ? 4 : 2, step('unawaited', { steps: branch })],
  );
  return listOf(anyStep, 1, isTangled ? 2 : 3);
}

/** Most deep programs have a reason to be refused, so the shallow ones show more of what a 200 leaves. */
export const programs = fc.oneof(stepsOf(1), stepsOf(2), stepsOf(3), stepsOf(1, true), stepsOf(2, true));

// For examples.
export const write = (via = 'here') => ({ kind: 'write', via });
export const message = { kind: 'message' };
export const pause = { kind: 'pause', turns: 1 };
export const longPause = { kind: 'pause', turns: LONG };
export const parallel = (...branches) => ({ kind: 'parallel', branches });
export const unawaited = (...steps) => ({ kind: 'unawaited', steps });

const blockOf =
  (kind, fields) =>
  (end, ...steps) => ({ kind, ...fields, steps, end });
export const own = blockOf('own');
export const savepoint = blockOf('savepoint', { via: 'here', name: 'own' });
export const begin = blockOf('begin');
export const once = blockOf('once', { calls: 'one' });
