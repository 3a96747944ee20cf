import { publishClusterEvents } from '../../shared/controllers/notify.ts';
import { distrustLease, releaseOwnLease, tendLease } from '../../shared/controllers/watch/leadership.ts';
import { messageOf } from '../../shared/model/errors.ts';
import type { Identity } from '../../shared/model/leadership.ts';
import type { Policy } from '../../shared/model/policy.ts';
import type { Bus } from '../../shared/model/ports.ts';
import { seconds } from '../../shared/model/time.ts';
import { loadControls } from '../../shared/projection/controls.ts';
import type { FollowedFile } from './policy-reload.ts';
import { Runtime, type RuntimeOptions } from './runtime/runtime.ts';
import type { HeldFolder } from './state/folder.ts';
import { publishParked } from './state/parked-events.ts';
import { keepDroppingExpired } from './table/expiry.ts';

type Options = RuntimeOptions & { identity: Identity };

const RECOVER_EVERY = seconds(1);

/**
 * Runs the handlers for as long as the folder takes writes. After a failed write it stops them, gives the Lease up, and
 * starts them afresh once the folder has recovered, just as a restart of the process would.
 */
export function supervise(folder: HeldFolder, followed: FollowedFile | undefined, options: Options) {
  const { clock, log, identity, webhook } = options;
  let running: Runtime | undefined;

  const bus: Bus = { publish: (events) => (running?.ports.bus ?? folder.parking).publish(events) };

  /** Lasts until the signal aborts. `onStart` is called each time that the handlers start. */
  async function run(signal: AbortSignal, onStart: (policy: Policy) => void): Promise<void> {
    while (!signal.aborted) {
      const failed = folder.failed();
      await runHandlers(AbortSignal.any([signal, failed]), onStart).catch((error) => {
        if (!failed.aborted) throw error;
      });
      if (!failed.aborted) return;
      log.error(`${messageOf(failed.reason)}; doing nothing, and leaving the Lease to others, until it can`);
      await releaseOwnLease(options, identity);
      await awaitRecovery(signal);
    }
  }

  async function awaitRecovery(signal: AbortSignal): Promise<void> {
    for (await clock.sleep(RECOVER_EVERY, signal); !signal.aborted; await clock.sleep(RECOVER_EVERY, signal)) {
      await folder.recover().catch(() => {});
      if (!folder.failed().aborted) return log.info('the state folder takes writes again; starting afresh');
    }
  }

  async function runHandlers(signal: AbortSignal, onStart: (policy: Policy) => void): Promise<void> {
    const runtime = new Runtime(options);
    const { ports } = runtime;
    try {
      await followed?.reload({ ...ports, bus });
      const { policy } = await loadControls(ports.table);
      await distrustLease(ports);
      // Before anything is decided, so that a restart holds no eviction for want of the Lease.
      await tendLease(ports, identity, policy);
      running = runtime;
      await publishParked(ports);
      // Whatever was queued when the handlers last stopped is lost, so every node is looked at again.
      await publishClusterEvents(ports, [{ type: 'PolicyChanged', detail: {} }]);
      onStart(policy);
      runtime.start();
      if (webhook) await ports.queue.send('chat', [{ body: { type: 'send' } }]);
      await Promise.all([
        keepDroppingExpired(folder.table, clock, log, signal),
        followed?.keepReloading(ports, signal),
      ]);
    } finally {
      running = undefined;
      await runtime.stop();
    }
  }

  return { bus, run };
}
