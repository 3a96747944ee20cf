import { InvalidArgumentError, Option } from 'commander';
import { releaseFaults, releaseNode, requestRepair } from '../../shared/controllers/repair/commands.ts';
import { freezeOf } from '../../shared/engine/disruption/gate.ts';
import { seriousFaults } from '../../shared/engine/health/faults.ts';
import { listNodeStatuses } from '../../shared/engine/preview/node-status.ts';
import { InputError } from '../../shared/model/errors.ts';
import { type MachineRemedy, nameFault } from '../../shared/model/fault.ts';
import { type NodeRow, operationOf } from '../../shared/model/node-row.ts';
import { isCallPending } from '../../shared/model/operation.ts';
import { REPAIR } from '../../shared/model/request.ts';
import { someOf } from '../../shared/model/text.ts';
import { days, formatTime, type Instant, parseTime } from '../../shared/model/time.ts';
import { loadControls } from '../../shared/projection/controls.ts';
import { parseDuration } from '../input/duration.ts';
import { closedGate } from '../insight/gate.ts';
import { parseNodeName } from '../insight/object-name.ts';
import { counted, printWarning } from '../output/terminal.ts';
import { withStack } from '../stack/connect.ts';
import type { DroverCommand } from './command.ts';
import { printSwitch, type SwitchOptions, switchOptions, whoOf } from './signature.ts';

interface RepairOptions extends SwitchOptions {
  remedy: MachineRemedy;
  before?: Instant;
}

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

const repairState = (row: NodeRow) => listNodeStatuses(REPAIR, [row])[0]?.state;

const repair = (node: string, options: RepairOptions) =>
  withStack(options, async (ports, reached) => {
    const { remedy, before } = options;
    const was = await requestRepair(ports, node, { remedy, before }, whoOf(options));
    const controls = await loadControls(ports.table);
    const [gate, policy] = [closedGate({ controls, stored: true, now: ports.clock.now() }), controls.policy.repair];
    if (gate && !operationOf(was, REPAIR)) printWarning(`the repair will not start yet: ${gate}`);
    if (remedy === 'replace' && !policy?.replace)
      printWarning('repair.replace is not set, so the node will be drained and then held for you to replace');
    else if (policy?.provider === 'manual')
      printWarning(`the provider is manual, so the node will be drained and then held for you to ${remedy}`);
    const by = before === undefined ? undefined : formatTime(before);
    const done = `${remedy === 'reboot' ? 'rebooted' : 'replaced'}${by ? ` before ${by}, or as soon as it is idle` : ''}`;
    printSwitch(options, reached, { node, remedy, before: by, previousState: repairState(was) }, [
      `Node ${node}${operationOf(was, REPAIR) ? `, whose repair is ${repairState(was)},` : ''} is to be drained and ${done}.`,
      `"drover why node/${node}" follows it, and "drover release ${node}" calls it off.`,
    ]);
  });

const releaseOne = (node: string, options: SwitchOptions) =>
  withStack(options, async (ports, reached) => {
    const was = await releaseNode(ports, node, whoOf(options));
    const [faults, controls] = [seriousFaults(was), await loadControls(ports.table)];
    const gate =
      freezeOf(controls, ports.clock.now()) && closedGate({ controls, stored: true, now: ports.clock.now() });
    if (gate && operationOf(was, REPAIR)) printWarning(`the node stays cordoned for now: ${gate}`);
    if (isCallPending(was.operation))
      printWarning(
        `the provider has been asked to ${was.operation?.machine.attempt?.remedy} the machine, and that cannot be taken back`,
      );
    const data = { node, previousState: repairState(was), faults: faults.map(({ code }) => code) };
    printSwitch(options, reached, data, [
      `Node ${node} is released${operationOf(was, REPAIR) ? ' from its repair, with no proof that it is well' : ''}.`,
      ...(faults.length > 0 ? [`Set aside until the signal changes: ${faults.map(nameFault).join(', ')}.`] : []),
    ]);
  });

const releaseMany = (code: string | undefined, options: SwitchOptions) =>
  withStack(options, async (ports, reached) => {
    const { nodes, inHand } = await releaseFaults(ports, code, whoOf(options));
    if (inHand.length > 0)
      printWarning(`the provider has been asked to reboot or replace ${someOf(inHand, 10)}, so those repairs go on`);
    const { tripped } = (await loadControls(ports.table)).breaker;
    printSwitch(options, reached, { nodes, code }, [
      nodes.length > 0
        ? `${code ?? 'Every fault that a monitor has raised'} is set aside on ${counted(nodes.length, 'node')}, until its signal changes: ${someOf(nodes, 10)}.`
        : 'No node was released.',
      ...(tripped ? ['The breaker is still tripped; "drover breaker reset" closes it.'] : []),
    ]);
  });

function release(node: string | undefined, { all, code, ...options }: SwitchOptions & { all?: true; code?: string }) {
  if (!node === (!all && code === undefined)) throw new InputError('give either a node, or --all or --code');
  return node ? releaseOne(node, options) : releaseMany(code, options);
}

export function register(program: DroverCommand): void {
  switchOptions(program.command('repair'))
    .description('have a node drained, rebooted or replaced, and returned once it is well')
    .argument('<node>', 'NAME or node/NAME', parseNodeName)
    .addOption(
      new Option('--remedy <remedy>', 'what to do to the machine').choices(['reboot', 'replace']).default('reboot'),
    )
    .option(
      '--before <time>',
      'let its jobs finish, but be done by this time, or within a duration such as 3d',
      deadline,
    )
    .examples({
      'A fault that no monitor reports, or a held node again': 'drover repair gpu-17 --reason "NCCL timeouts"',
      'Maintenance that has been announced': 'drover repair gpu-17 --before 2027-01-08T06:00:00Z --stage prod',
    })
    .action(repair);
  switchOptions(program.command('release'))
    .description("end a node's repair without proof, and silence its faults until they change")
    .argument('[node]', 'NAME or node/NAME', parseNodeName)
    .option('--all', 'on every node, the faults that monitors have raised')
    .option('--code <code>', 'on every node, only the faults with this code, such as "XID 48"')
    .examples({
      'After a false alarm': 'drover release gpu-17 --reason "the monitor was wrong"',
      'After one that has tripped the breaker': 'drover release --code "XID 48" --reason "the monitor was wrong"',
    })
    .action(release);
}
