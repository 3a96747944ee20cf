import { InvalidArgumentError, Option } from 'commander';
import { requestRepair } from '../../shared/controllers/repair/commands.ts';
import { listNodeStatuses } from '../../shared/engine/preview/node-status.ts';
import { InputError } from '../../shared/model/errors.ts';
import type { RepairRequest } from '../../shared/model/fault.ts';
import { operationOf } from '../../shared/model/node-row.ts';
import type { RepairPolicy } from '../../shared/model/repair-policy.ts';
import { REPAIR } from '../../shared/model/request.ts';
import { someOf } from '../../shared/model/text.ts';
import { days, formatTime, type Instant, parseTime } from '../../shared/model/time.ts';
import { loadControls } from '../../shared/projection/controls.ts';
import { parseDuration } from '../input/duration.ts';
import { closedGate } from '../insight/gate.ts';
import { counted, printWarning } from '../output/terminal.ts';
import { forEachNode, nodeCommand, type SwitchOptions, selectNodes, throwSwitch, whoOf } from './switch.ts';

type RepairOptions = SwitchOptions & Pick<RepairRequest, 'remedy' | 'before'>;

const TO_BE: Record<RepairOptions['remedy'], string> = {
  reboot: 'rebooted',
  replace: 'replaced',
  test: 'tested',
  hold: 'put on hold',
};

/** A slip in the date, or a number with no unit, must not drain the node at once. */
function deadline(value: string): Instant {
  const [now, ahead] = [Date.now(), /^\d+$/.test(value) ? undefined : parseDuration(value)];
  const at = ahead === undefined ? parseTime(value) : now + ahead;
  if (at === undefined)
    throw new InvalidArgumentError(
      'Expected a time with a zone, such as 2026-01-08T06:00:00Z, or a duration such as 3d.',
    );
  if (at <= now) throw new InvalidArgumentError('It has passed. Leave --before out to have the node drained now.');
  if (at > now + days(366)) throw new InvalidArgumentError('It is more than a year away.');
  return at;
}

function whyLeftToPerson(remedy: RepairOptions['remedy'], policy: RepairPolicy | undefined): string | undefined {
  if (remedy === 'test' || remedy === 'hold') return undefined;
  if (remedy === 'replace' && !policy?.replace) return 'repair.replace is not set';
  return policy?.provider === 'manual' ? 'the provider is manual' : undefined;
}

function askForRepair(node: string | undefined, options: RepairOptions) {
  const { remedy, before, selector } = options;
  if (!node === !selector) throw new InputError('give either a node, or --selector');
  return throwSwitch(options, async (ports) => {
    const names = node ? [node] : await selectNodes(ports.table, selector ?? '');
    const rows = await forEachNode(names, (name) => requestRepair(ports, name, { remedy, before }, whoOf(options)));
    const controls = await loadControls(ports.table);
    const gate = closedGate({ controls, stored: true, now: ports.clock.now() });
    const isUnderWay = rows.every((row) => operationOf(row, REPAIR));
    if (gate && !isUnderWay) printWarning(`the repair will not start yet: ${gate}`);
    const manual = whyLeftToPerson(remedy, controls.policy.repair);
    if (manual)
      printWarning(`${manual}, so ${node ? 'the' : 'each'} node will be drained and then held for you to ${remedy}`);

    const by = before === undefined ? undefined : formatTime(before);
    const fate = `to be drained and ${TO_BE[remedy]}${by ? ` before ${by}, or as soon as it is idle` : ''}`;
    const ends = remedy === 'hold' ? 'ends the hold' : 'calls it off';
    if (!node) {
      const nodes = rows.map(({ name }) => name);
      const lines = [
        `Asked for ${counted(nodes.length, 'node')} ${fate}: ${someOf(nodes, 10)}.`,
        `"drover status" follows it, and "drover release -l '${selector}'" ${ends}.`,
      ];
      return { data: { nodes, selector, remedy, before: by }, lines };
    }
    const previousState = listNodeStatuses(REPAIR, rows)[0]?.state;
    const lines = [
      `Node ${node}${isUnderWay ? `, whose repair is ${previousState},` : ''} is ${fate}.`,
      `"drover why node/${node}" follows it, and "drover release ${node}" ${ends}.`,
    ];
    return { data: { node, remedy, before: by, previousState }, lines };
  });
}

export const repair = nodeCommand('repair')
  .description('have a node drained, and then rebooted, replaced, tested or kept on hold')
  .addOption(new Option('--remedy <remedy>', 'what to do to the machine').choices(Object.keys(TO_BE)).default('reboot'))
  .option('--before <time>', 'let its jobs finish, but be done by this time, or within a duration such as 3d', deadline)
  .examples({
    'A fault that no monitor reports, or a held node again': 'drover repair gpu-17 --reason "NCCL timeouts"',
    'Maintenance that has been announced': 'drover repair gpu-17 --before 2027-01-08T06:00:00Z --stage prod',
    'A node that seems slow': 'drover repair gpu-17 --remedy test',
    'Keep a rack out of service': 'drover repair -l rack=r7 --remedy hold --reason "coolant leak"',
  })
  .action(askForRepair);
