// Reads a node's stored row without the engine.

const isFor = ({ source }, name) => source.name === name;

/** The node's operation, if it is for this rollout. A repair's source is named `fault`. */
export const operationFor = (row, name) => (row?.operation && isFor(row.operation, name) ? row.operation : undefined);
export const requestFor = (row, name) => row?.requests.find((request) => isFor(request, name));

export const repairOf = (row) => operationFor(row, 'fault');
export const upgradeOf = (row) => (row?.operation?.source.kind === 'rollout' ? row.operation : undefined);

/** A node has its slot from its admission on. */
export const hasSlotIn = (row, name) => !!operationFor(row, name) || !!requestFor(row, name)?.admitted;

export const isHeld = (operation) => operation?.phase.kind === 'held';

/** It waits for something that may never end. */
export function isStalled(operation) {
  const { code, until } = (operation?.phase.kind === 'waiting' && operation.blocker) || {};
  return ['wait-for-completion', 'job-would-fail', 'disruption-budget', 'pod-protected'].includes(code) && !until;
}

export const hasStopped = (operation) => isHeld(operation) || isStalled(operation);
