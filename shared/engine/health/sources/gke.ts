import type { Monitor } from '../reader.ts';
import { xidsIn } from '../xids.ts';

/** GKE's device plugin. The reason is JSON, such as `{"79":true}`. */
export const gke: Monitor = {
  source: 'gke',
  types: /^XidCriticalError$/,
  failing: 'True',
  read: (_, { reason = '' }) => xidsIn(reason, /"(\d{1,3})"\s*:\s*true/g),
};
