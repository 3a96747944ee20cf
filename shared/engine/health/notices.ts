import { type Fault, type NodeHealth, nameFault, publicFault } from '../../model/fault.ts';
import type { Notice } from '../../model/notices.ts';
import type { Identity } from '../../model/objects/fields.ts';
import { inventorySize } from './inventory.ts';
import { isSameSignal } from './signals.ts';

const ENDINGS = {
  cleared: 'has cleared',
  rebooted: 'is over, as the node has rebooted',
  released: 'has been released by a person',
  gone: 'is over, as the node is gone',
};

const isSameSpell = (a: Fault, b: Fault) => isSameSignal(a, b) && a.since === b.since;

/** What is news between two looks at a node. `ending` is why the faults that are over are so. */
export function faultNotices(
  { name, uid }: Identity,
  before: readonly Fault[],
  { faults, inventory }: Pick<NodeHealth, 'faults' | 'inventory'>,
  ending: keyof typeof ENDINGS,
): Notice[] {
  const notice = (type: Notice['type'], fault: Fault, message: string, more?: object): Notice => ({
    type,
    object: `node/${name}`,
    related: ['repair/fault'],
    message: `${nameFault(fault)}${message}`,
    detail: { ...publicFault(name, fault), uid, accelerators: inventorySize(inventory), ...more },
  });
  const [was, is] = [before.filter(({ silenced }) => !silenced), faults.filter(({ silenced }) => !silenced)];
  const over = was.filter((fault) => !is.some((other) => isSameSpell(fault, other)));
  return [
    ...over.map((fault) => notice('FaultCleared', fault, ` ${ENDINGS[ending]}`, { ending })),
    ...is.flatMap((fault) => {
      const known = was.find((other) => isSameSpell(fault, other));
      const words = `, remedy ${fault.remedy}${fault.detail ? `: ${fault.detail}` : ''}`;
      const confirmed = fault.confirmedAt !== undefined && known?.confirmedAt === undefined;
      return [
        ...(known ? [] : [notice('FaultDetected', fault, words)]),
        ...(confirmed ? [notice('FaultConfirmed', fault, ` is confirmed, remedy ${fault.remedy}`)] : []),
      ];
    }),
  ];
}
