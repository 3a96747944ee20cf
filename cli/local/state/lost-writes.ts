import { type ControlPorts, pause } from '../../../shared/controllers/controls.ts';
import { notify } from '../../../shared/controllers/notify.ts';
import { loadControls } from '../../../shared/projection/controls.ts';
import { read, store } from '../../../shared/projection/table.ts';
import { lastDroppedWrite, RUNBOOK } from './table-files.ts';

/** The last line of LevelDB's LOG that has been answered with a pause. */
const ANSWERED = { pk: 'local', sk: 'dropped' };

const REASON = `the state folder was damaged and has lost writes, which may include a pause or a policy; ${RUNBOOK}`;

/** Pauses a table that has lost writes. The evidence stands until the pause is stored, so a crash cannot skip it. */
export async function pauseIfDamaged(ports: ControlPorts, path: string, lostWrites: number): Promise<void> {
  const { table, log } = ports;
  const answered = await read<string>(table, ANSWERED);
  const dropped = (await lastDroppedWrite(path)) ?? answered.data;
  if (lostWrites === 0 && dropped === answered.data) return;
  log.warn(`paused, as ${REASON}`);
  const { changed } = await pause(ports, undefined, { by: 'Drover', reason: REASON });
  if (!changed) {
    // The earlier pause keeps its own reason, and whoever lifts it must know of this one.
    const message = `stays paused, and ${REASON}`;
    const { policy } = await loadControls(table);
    await notify(ports, policy, [{ type: 'ControlChanged', object: 'drover', message, detail: { change: 'paused' } }]);
  }
  await store(table, answered, dropped);
}
