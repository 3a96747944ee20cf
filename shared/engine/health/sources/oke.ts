import type { Monitor } from '../reader.ts';
import { xidsIn } from '../xids.ts';

/** Oracle's checks in node-problem-detector. */
export const oke: Monitor = {
  source: 'oke',
  types: /^(Gpu(Count|Ecc|RowRemap|Bus|Pcie|Xid|BadPages|FabricMgr)|NvlinkSpeed|DcgmiHealth|RdmaLink(Flapping)?)$/,
  failing: 'True',
  read: (type, { message = '' }) => (type === 'GpuXid' ? xidsIn(message) : []),
};
