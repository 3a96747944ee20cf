// The policy that `drover run --policy` names: read at the start, and again whenever its file changes.
import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { applyPolicy, type ControlPorts } from '../../shared/controllers/controls.ts';
import { notify } from '../../shared/controllers/notify.ts';
import { InputError, messageOf } from '../../shared/model/errors.ts';
import type { Policy } from '../../shared/model/policy.ts';
import { seconds } from '../../shared/model/time.ts';
import { hasStoredPolicy, loadControls, storePolicyFile } from '../../shared/projection/controls.ts';
import type { Table } from '../../shared/projection/table.ts';
import { readPolicy } from '../input/policy.ts';
import { STDIN } from '../input/source.ts';
import { operatorName } from './operator.ts';

const LOOK_EVERY = seconds(1);
const LONGEST_ERROR = 1000;

/** It follows links, so it sees the kubelet swap a mounted ConfigMap's folder, which a watch on the file would miss. */
const versionOf = (file: string) =>
  stat(file).then(
    ({ ino, size, ctimeMs }) => `${ino} ${size} ${ctimeMs}`,
    () => 'missing',
  );

/** The policy in a file, or why it is refused. */
export const tryPolicy = (file: string): Promise<Policy | Error> =>
  readPolicy(file).catch((error) => new InputError(messageOf(error)));

async function refuse(ports: ControlPorts, path: string, error: string): Promise<void> {
  const { table, clock, log } = ports;
  const message = `not reloaded, and the old policy stays: ${error}`;
  log.error(message, { object: 'policy' });
  const { policy, policyFile } = await loadControls(table);
  if (policyFile?.path === path && policyFile.refused?.error === error) return;
  await notify({ ...ports, log: { ...log, info() {} } }, policy, [
    { type: 'ControlChanged', object: 'policy', message, detail: { change: 'policy-refused', file: path } },
  ]);
  await storePolicyFile(table, { path, refused: { error, at: clock.now() } });
}

/** The file that a run follows. */
export class FollowedFile {
  /** What the file said when it was last stored. */
  #last?: Policy | Error;
  /** A person has asked for a reload. */
  asked = false;

  constructor(private readonly file: string) {}

  /** Undefined for a pipe, which can be read only once. A file that is missing may come back. */
  static async at(file = STDIN): Promise<FollowedFile | undefined> {
    if (file === STDIN) return undefined;
    const found = await stat(file).catch(() => undefined);
    return !found || found.isFile() ? new FollowedFile(file) : undefined;
  }

  /** Whether a run may start with the file refused. A missing file that the folder never followed is a slip of the hand. */
  async canDoWithout(table: Table): Promise<boolean> {
    const { policyFile } = await loadControls(table);
    const isKnown = policyFile?.path === resolve(this.file) || (await versionOf(this.file)) !== 'missing';
    return isKnown && hasStoredPolicy(table);
  }

  /** Applies what the file has been found to say, or records why not. Returns whether the policy has changed. */
  async adopt(ports: ControlPorts, found: Policy | Error): Promise<boolean> {
    const path = resolve(this.file);
    let changed = false;
    if (found instanceof Error) await refuse(ports, path, found.message.slice(0, LONGEST_ERROR));
    else {
      changed = await applyPolicy(ports, found, `${operatorName()}, from ${this.file}`);
      await storePolicyFile(ports.table, { path });
    }
    this.#last = found;
    return changed;
  }

  /** A file that says what it said before is passed over, unless a person has `asked`. */
  async reload(ports: ControlPorts, asked = false): Promise<void> {
    const found = await tryPolicy(this.file);
    if (!asked && isDeepStrictEqual(found, this.#last)) return;
    const changed = await this.adopt(ports, found);
    if (!changed && !(found instanceof Error))
      ports.log.info(`reloaded ${this.file}, which changes nothing`, { object: 'policy' });
  }

  async keepReloading(ports: ControlPorts, signal: AbortSignal): Promise<void> {
    let seen = '';
    let read = '';
    while (!signal.aborted) {
      const version = await versionOf(this.file);
      const { asked } = this;
      this.asked = false;
      try {
        // Half of a file can be a valid policy, so a change must first stand still.
        if (asked || (version === seen && version !== read)) {
          await this.reload(ports, asked);
          read = version;
        }
      } catch (error) {
        ports.log.warn(`cannot store what ${this.file} says, trying again: ${messageOf(error)}`, { object: 'policy' });
      }
      seen = version;
      await ports.clock.sleep(LOOK_EVERY, signal);
    }
  }
}
