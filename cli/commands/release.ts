import type { ControlPorts } from '../../shared/controllers/controls.ts';
import { releaseFaults, releaseNode, rolloutCommandOf } from '../../shared/controllers/repair/commands.ts';
import { freezeOf } from '../../shared/engine/disruption/gate.ts';
import { seriousFaults } from '../../shared/engine/health/faults.ts';
import { listNodeStatuses } from '../../shared/engine/preview/node-status.ts';
import { groupBy, unique } from '../../shared/model/collections.ts';
import { InputError } from '../../shared/model/errors.ts';
import { nameFault } from '../../shared/model/fault.ts';
import { type NodeRow, operationOf } from '../../shared/model/node-row.ts';
import { isCallPending } from '../../shared/model/operation.ts';
import { REPAIR } from '../../shared/model/request.ts';
import { someOf } from '../../shared/model/text.ts';
import { loadControls } from '../../shared/projection/controls.ts';
import { nodeRows } from '../../shared/projection/operations.ts';
import { closedGate } from '../insight/gate.ts';
import { counted, printWarning } from '../output/terminal.ts';
import {
  type Answer,
  forEachNode,
  nodeCommand,
  type SwitchOptions,
  selectNodes,
  throwSwitch,
  whoOf,
} from './switch.ts';

interface Options extends SwitchOptions {
  all?: true;
  code?: string;
}

/** What a release can mean. Each follows the node's name. */
const EFFECTS = {
  'work-done': (rollout?: string) => `goes on in the rollout ${rollout}, and returns once it has passed its checks`,
  'successor-given-up': (rollout?: string) => `is gone, and the rollout ${rollout} goes on without a successor for it`,
  'let-off': (rollout?: string) =>
    `is let off the rollout ${rollout}, and returns as it is; it does not count as done, and "drover retry" queues it again`,
  'test-waived': (rollout?: string) => `returns from the rollout ${rollout} without having passed its tests`,
  'hold-ended': () => 'is taken off hold, and returns untested',
  'repair-ended': () => 'is released from its repair, with no proof that it is well',
  released: () => 'is released',
};

function effectOn(row: NodeRow): keyof typeof EFFECTS {
  const command = rolloutCommandOf(row, { by: '', at: 0 });
  const { source, blocker } = row.operation ?? {};
  if (command?.kind === 'proceed') return 'work-done';
  if (command && row.deletedAt !== undefined) return 'successor-given-up';
  if (command) return row.upgrades[source?.name ?? '']?.machine ? 'let-off' : 'test-waived';
  if (source?.kind !== 'repair') return 'released';
  return blocker?.code === 'on-hold' ? 'hold-ended' : 'repair-ended';
}

/** `row` is as it was before the release. */
function outcomeOf(row: NodeRow) {
  const source = (rolloutCommandOf(row, { by: '', at: 0 }) && row.operation?.source) || REPAIR;
  return {
    node: row.name,
    effect: effectOn(row),
    rollout: source.kind === 'rollout' ? source.name : undefined,
    previousState: listNodeStatuses(source, [row])[0]?.state,
    faults: source.kind === 'repair' ? seriousFaults(row) : [],
    isUnderWay: !!operationOf(row, source),
  };
}

type Outcome = ReturnType<typeof outcomeOf>;

const publicOutcome = ({ isUnderWay, faults, ...outcome }: Outcome) => ({
  ...outcome,
  faults: faults.map(({ code }) => code),
});

function describeOutcomes(outcomes: Outcome[]): Answer['lines'] {
  const faults = unique(outcomes.flatMap((each) => each.faults.map(nameFault)));
  return [
    ...[...groupBy(outcomes, ({ effect, rollout }) => EFFECTS[effect](rollout))].map(([words, alike]) => {
      const names = alike.map(({ node }) => node);
      return `${names.length > 1 ? 'Each of' : 'Node'} ${someOf(names, 10)} ${words}.`;
    }),
    faults.length > 0 && `Set aside until the signal changes: ${faults.join(', ')}.`,
  ];
}

async function warnIfFrozen({ table, clock }: ControlPorts, outcomes: Outcome[]): Promise<void> {
  const controls = await loadControls(table);
  const now = clock.now();
  const frozen = outcomes.find(({ isUnderWay, rollout }) => isUnderWay && freezeOf(controls, now, rollout));
  if (!frozen) return;
  const why = freezeOf(controls, now)
    ? closedGate({ controls, stored: true, now })
    : `the rollout ${frozen.rollout} is paused`;
  if (frozen.effect !== 'successor-given-up') printWarning(`the node stays cordoned for now: ${why}`);
}

async function releaseOne(ports: ControlPorts, node: string, options: Options): Promise<Answer> {
  const was = await releaseNode(ports, node, whoOf(options));
  const outcome = outcomeOf(was);
  await warnIfFrozen(ports, [outcome]);
  if (isCallPending(was.operation))
    printWarning(
      `the provider has been asked to ${was.operation?.machine.attempt?.remedy} the machine, and that cannot be taken back`,
    );
  return { data: publicOutcome(outcome), lines: describeOutcomes([outcome]) };
}

async function releaseSelected(ports: ControlPorts, selector: string, options: Options): Promise<Answer> {
  const outcomes = await forEachNode(await selectNodes(ports.table, selector), async (name) => {
    // A job that landed on such a node would be killed.
    if (isCallPending((await nodeRows.read(ports.table, name)).data?.operation))
      throw new InputError(`the provider has been asked to reboot or replace ${name}; to release it anyway, name it`);
    return outcomeOf(await releaseNode(ports, name, whoOf(options)));
  });
  await warnIfFrozen(ports, outcomes);
  const data = { nodes: outcomes.map(({ node }) => node), selector, released: outcomes.map(publicOutcome) };
  return { data, lines: describeOutcomes(outcomes) };
}

async function releaseByFault(ports: ControlPorts, options: Options): Promise<Answer> {
  const { code, selector } = options;
  const only = selector ? await selectNodes(ports.table, selector) : undefined;
  const { nodes, inHand } = await releaseFaults(ports, code, whoOf(options), only);
  if (inHand.length > 0)
    printWarning(
      `the provider has been asked to reboot or replace ${someOf(inHand, 10)}, for a repair or a rollout, and that goes on`,
    );
  const { tripped } = (await loadControls(ports.table)).breaker;
  const lines = [
    nodes.length > 0
      ? `${code ?? 'Every fault that a monitor has raised'} is set aside on ${counted(nodes.length, 'node')}, until its signal changes: ${someOf(nodes, 10)}.`
      : 'No node was released.',
    tripped && 'The breaker is still tripped; "drover breaker reset" closes it.',
  ];
  return { data: { nodes, code, selector }, lines };
}

function releaseNodes(node: string | undefined, options: Options) {
  const { all, code, selector } = options;
  const isByFault = !!all || code !== undefined;
  if (!node === (!isByFault && !selector)) throw new InputError('give either a node, or --all or --code or --selector');
  return throwSwitch(options, (ports) => {
    if (node) return releaseOne(ports, node, options);
    return selector && !isByFault ? releaseSelected(ports, selector, options) : releaseByFault(ports, options);
  });
}

export const release = nodeCommand('release')
  .description("end a node's hold or its wait in a rollout, or end its repair without proof")
  .option('--all', 'on every node, the faults that monitors have raised')
  .option('--code <code>', 'on every node, only the faults with this code, such as "XID 48"')
  .examples({
    'After a false alarm': 'drover release gpu-17 --reason "the monitor was wrong"',
    'After one that has tripped the breaker': 'drover release --code "XID 48" --reason "the monitor was wrong"',
    'When the work on a rack is done': 'drover release -l rack=r7',
  })
  .action(releaseNodes);
