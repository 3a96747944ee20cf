import { compareText } from '../../shared/model/collections.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import { formatTable } from '../output/table.ts';
import { counted, lines, paragraphs, plain } from '../output/terminal.ts';
import type { Survey } from './survey.ts';

export function resultOf({ nodes, podsToDelete, podsLeft, warnedPods, usedState }: Survey, dryRun: boolean) {
  const sorted = nodes.toSorted((a, b) => compareText(a.name, b.name));
  return {
    dryRun,
    state: usedState,
    uncordoned: sorted.flatMap(({ name, patch }) => (patch?.unschedulable === false ? name : [])),
    leftCordoned: sorted.flatMap(({ name, stay }) => (stay ? { name, ...stay } : [])),
    cleanedNodes: sorted.flatMap(({ name, patch }) => (patch ? name : [])),
    cleanedPods: warnedPods.map(keyOf),
    deletedPods: podsToDelete.map(keyOf),
    leftPods: podsLeft.map(keyOf),
  };
}

export function describeCleanup(result: ReturnType<typeof resultOf>): string {
  const { dryRun, state, uncordoned, leftCordoned, cleanedNodes, cleanedPods, deletedPods, leftPods } = result;
  const rows = [
    ...uncordoned.map((name) => [`node/${name}`, 'uncordoned', '']),
    ...leftCordoned.map(({ name, reason }) => [`node/${name}`, 'left cordoned', reason]),
    ...deletedPods.map((key) => [`pod/${key}`, 'deleted', '']),
    ...leftPods.map((key) => [`pod/${key}`, 'left running', 'it may be at work on its machine']),
  ];
  const marks = `Drover's Lease, and its marks on ${counted(cleanedNodes.length, 'node')} and ${counted(cleanedPods.length, 'pod')}`;
  return paragraphs([
    rows.length > 0 && formatTable(['OBJECT', dryRun ? 'WOULD BE' : 'WAS', 'WHY'], rows),
    lines([
      state && plain(`Judged by the cluster, and by ${state}.`),
      dryRun ? `Nothing was changed. It would remove ${marks}.` : `Removed ${marks}.`,
      leftCordoned.length > 0 && 'Once such a node is well, "kubectl uncordon" gives it back.',
    ]),
  ]);
}
