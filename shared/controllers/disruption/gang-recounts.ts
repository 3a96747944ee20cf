import { shortGangs } from '../../projection/short-gangs.ts';
import type { Ports } from '../ports.ts';
import { requestRecount } from '../recounts.ts';

/** A pod of this gang has changed, so the gang may be whole again. */
export async function syncGang(ports: Ports, gang: string): Promise<void> {
  if ((await shortGangs.read(ports.table, gang)).data) await requestRecount(ports, 'gangs');
}

export async function reviewShortGangs(ports: Ports): Promise<void> {
  if ((await shortGangs.list(ports.table)).length > 0) await requestRecount(ports, 'gangs', { resend: true });
}
