import { instanceNamesOf, type NodeRow, summaryOf } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import { CORDON_ANNOTATION } from '../../model/operation.ts';
import { quarantineMarks } from '../operation/owners.ts';

/** The row with what the node alone says. A node of the same name but another UID starts afresh. */
export function rowFor(stored: NodeRow | undefined, node: Node, foreignCordon = false): NodeRow {
  const known = stored?.uid === node.uid ? stored : undefined;
  const lifted = node.unschedulable && !foreignCordon ? undefined : node.annotations[CORDON_ANNOTATION];
  return {
    ...(known ?? { name: node.name, uid: node.uid, upgrades: {}, requests: [] }),
    summary: summaryOf(node),
    instance: instanceNamesOf(node),
    liftedCordon: lifted || known?.liftedCordon,
    leftoverMarks: node.unschedulable ? known?.leftoverMarks : quarantineMarks(node),
  };
}
