/*
 * What the docs promise a handler whose code joins the event's transaction. Change it from the docs, not from the code.
 *
 * An action is one thing that a run did:
 *   kind, label    a step's kind, or `key` for the key of a `hooks.once`
 *   connection     'tx', 'instance', or the `own` block whose client it used
 *   blocks         those around it in the program, outermost first; it `outlived` those that ended before it did
 *   isDone, error  the answer that it got
 *   isLate         it came after a pause that ended after the handler had returned, so it may have missed the attempt
 */

export function connectionOf({ kind, via }, blocks) {
  if (via === 'here' || kind === 'nested') return blocks.at(-1)?.connection ?? 'tx';
  return via ?? (['duplicate', 'own'].includes(kind) ? 'instance' : 'tx');
}

const CHANGES_NO_ROW = ['read', 'message', 'afterCommit'];

/** On `tx`, all that a block calls is its work. On the instance, a write must be on the block's own client. */
function isDirectWorkOf(block, { kind, connection }) {
  return block.connection === 'tx' || block.connection === connection || CHANGES_NO_ROW.includes(kind);
}

/** A transaction that is opened from within a block nests, so its work is the block's too. */
function isWorkOf(block, action) {
  const inner = action.blocks.slice(action.blocks.indexOf(block) + 1);
  return isDirectWorkOf(block, action) || inner.some((one) => one.isTransaction && isWorkOf(one, action));
}

const rollbacksOver = (action) => action.blocks.filter((block) => block.isRolledBack && isWorkOf(block, action));

/** Whether an action of a run that committed must be `kept` or `dropped`, or whether the program left that `open`. */
export function fateOf(action, run) {
  if (!action.isDone) return 'dropped';
  const { blocks, outlived, isLate } = action;
  const rollbacks = rollbacksOver(action);
  // On the pool, transactions do not nest, and nothing guards one branch from another's rollback.
  if (isLate && blocks.length > 0 && run.blocks.some(({ isRolledBack }) => isRolledBack)) return 'open';
  if (rollbacks.length === 0) return 'kept';

  const undoes = (block) => {
    // `tx` may have refused the ROLLBACK TO, and a savepoint that is never released is no mistake.
    if (block.endedLate && !block.isTransaction) return false;
    if (block.isCallback && isDirectWorkOf(block, action)) return true;
    // SQL by hand covers what is sent before its end, and a branch that was not awaited may come before or after.
    return !blocks.slice(blocks.indexOf(block)).some((one) => outlived.includes(one));
  };
  return rollbacks.some(undoes) ? 'dropped' : 'open';
}

/** What went wrong for a run that committed. `found` has the labels that took effect, one for each time. */
export function problemsOf(run, found) {
  const problems = [];
  const effects = run.actions.filter(({ kind }) => ['write', 'message', 'afterCommit', 'key'].includes(kind));
  for (const label of new Set([...found, ...effects.map((action) => action.label)])) {
    const fates = effects.filter((action) => action.label === label).map((action) => fateOf(action, run));
    const least = fates.filter((fate) => fate === 'kept').length;
    const most = fates.some((fate) => fate !== 'dropped') ? 1 : 0;
    const times = found.filter((one) => one === label).length;
    if (times < least || times > most) problems.push(`${label} took effect ${times} times, and was to be [${fates}]`);
  }

  for (const action of run.actions.filter(({ isLate }) => !isLate)) {
    const { kind, label, error, seen, doneBefore = [] } = action;
    if (error && rollbacksOver(action).length === 0) problems.push(`${kind} ${label} failed: ${error.message}`);
    for (const earlier of doneBefore.filter((one) => one.kind === 'write' && one.blocks.length === 0)) {
      if (!earlier.isLate && !seen.includes(earlier.label)) problems.push(`${label} did not see ${earlier.label}`);
    }
  }
  return problems;
}

/** Each step of a program, however deep, as an action. `forks` has the steps around it that run it beside others. */
function actionsIn(steps, hasCallbacks, blocks = [], forks = []) {
  return steps.flatMap((step) => {
    const action = { ...step, connection: connectionOf(step, blocks), blocks, forks };
    if (step.kind === 'parallel' || step.kind === 'unawaited') {
      return [action, ...actionsIn(step.steps ?? step.branches.flat(), hasCallbacks, blocks, [...forks, action])];
    }
    if (!step.steps) return [action];
    const isTransaction = ['own', 'once', 'begin'].includes(step.kind);
    const block = { kind: step.kind, isTransaction, isRolledBack: step.end !== 'commit' };
    block.connection = step.kind === 'own' ? block : action.connection;
    block.isUnmarked = step.kind === 'own' && !hasCallbacks && !showsItsClient(step);
    const twin = step.calls === 'two together' ? [{ kind: 'parallel', branches: [[step], [step]], blocks }] : [];
    return [action, ...actionsIn(step.steps, hasCallbacks, [...blocks, block], [...forks, ...twin])];
  });
}

const isOnClient = ({ kind, via }) => via === 'here' && ['write', 'read'].includes(kind);
/** A transaction by hand is known by its client, so it must begin with a query on that, or do nothing else. */
const showsItsClient = ({ steps }) =>
  isOnClient(steps[0]) || steps.every((step) => isOnClient(step) || step.kind === 'pause');
const isSavepoint = ({ kind }) => ['savepoint', 'nested', 'begin'].includes(kind);
const rollsBack = ({ end }) => end !== undefined && end !== 'commit';

/** Whether the docs leave hookonce no reason to refuse a program. Without `hasCallbacks`, `own` sends BEGIN by hand. */
export function isPlainlyFine(program, hasCallbacks) {
  const all = actionsIn(program, hasCallbacks);
  return all.every((action) => {
    const { kind, connection, blocks, forks } = action;
    if (kind === 'throw') return false;
    if (kind === 'begin' && blocks.some((block) => block.kind === 'begin')) return false;

    // A rollback would undo a write that is not its own.
    const writes = ['write', 'duplicate'].includes(kind);
    if (writes && blocks.some((block) => block.isRolledBack && !isWorkOf(block, action))) return false;

    // Savepoints are a stack, so branches can have them only on a client of their own.
    const isOnOwnClient = (fork) => blocks.indexOf(connection) >= fork.blocks.length;
    if (isSavepoint(action) && !forks.every(isOnOwnClient)) return false;

    // After a wait or a fork, code in a block by hand cannot be told from a branch that began outside it.
    const isDoubtful = (block) => block.isRolledBack && (isSavepoint(block) || block.isUnmarked);
    const waitsOrForks = kind === 'pause' || kind === 'parallel' || action.calls === 'two together';
    if (waitsOrForks && blocks.some(isDoubtful)) return false;

    if (kind === 'parallel') {
      const takesTurns = (step) => ['own', 'once', 'pause'].includes(step.kind);
      return !actionsIn(action.branches.flat()).some(rollsBack) || action.branches.flat().every(takesTurns);
    }
    if (kind === 'unawaited') return blocks.length === 0 && !all.some((one) => rollsBack(one) || isSavepoint(one));

    // After the handler has returned, only the instance can be used.
    const mayComeLate = forks.some((fork) => fork.kind === 'unawaited');
    return !mayComeLate || connection !== 'tx' || kind === 'pause' || kind === 'once';
  });
}
