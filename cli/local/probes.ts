import type { Ports } from '../../shared/controllers/ports.ts';
import { areListed, isStale, projectionAge } from '../../shared/engine/freshness.ts';
import { KINDS } from '../../shared/model/kinds.ts';
import { formatDuration } from '../../shared/model/time.ts';
import { loadCheckpoints } from '../../shared/projection/checkpoints.ts';
import { loadControls } from '../../shared/projection/controls.ts';
import type { HeldFolder } from './state/folder.ts';

export type ProbePorts = Pick<Ports, 'clock' | 'table'> & Pick<HeldFolder, 'failed'>;

/** Gives what is wrong, if anything. */
type Probe = (ports: ProbePorts) => Promise<string | undefined>;

export const PROBES: Record<string, Probe> = {
  // A restart mends no API server and no full disk, so this asks only that the process and its table answer.
  '/healthz': async ({ table }) => void (await loadControls(table)),

  // A Drover that is paused or standing by is doing as it should, and is ready.
  async '/readyz'({ table, clock, failed }) {
    failed().throwIfAborted();
    const checkpoints = await loadCheckpoints(table);
    const unlisted = KINDS.filter((kind) => !areListed(checkpoints, [kind]));
    if (unlisted.length > 0) return `still listing ${unlisted.join(', ')}`;
    const age = projectionAge(checkpoints, KINDS, clock.now()) ?? 0;
    return isStale(age) ? `the cluster has not been heard from for ${formatDuration(age)}` : undefined;
  },
};
