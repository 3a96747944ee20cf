import { describeSignature } from '../../../model/controls.ts';
import { REQUESTED } from '../../../model/lost-time.ts';
import type { Reader } from '../reader.ts';

/** `drover repair` */
export const person: Reader = ({ requested }) => {
  if (!requested) return [];
  const { remedy, before, at } = requested;
  const canWait = before !== undefined || undefined;
  const detail = `asked for ${describeSignature(requested)}`;
  return [{ source: 'person', code: REQUESTED, remedy, detail, since: at, canWait, deadline: before }];
};
