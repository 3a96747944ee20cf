// The commands that stop Drover and let it go on.

import { Argument } from 'commander';
import {
  type ControlPorts,
  pause as pauseActions,
  resetBreaker,
  resume as resumeActions,
  retryNode,
} from '../../shared/controllers/controls.ts';
import { rivalOf } from '../../shared/engine/leadership.ts';
import { describeSignature } from '../../shared/model/controls.ts';
import { type NodeRow, operationOf, requestOf } from '../../shared/model/node-row.ts';
import { isSubjectToBreaker, REPAIR } from '../../shared/model/request.ts';
import { loadControls } from '../../shared/projection/controls.ts';
import { evictionRecords } from '../../shared/projection/evictions.ts';
import { nodeRows } from '../../shared/projection/operations.ts';
import { parseNodeName } from '../insight/object-name.ts';
import { breakerStatus } from '../insight/status.ts';
import { describeBreaker } from '../output/insight/status.ts';
import { counted, printWarning } from '../output/terminal.ts';
import { withStack } from '../stack/connect.ts';
import { printAnswer, type SwitchOptions, switchCommand, throwSwitch, whoOf } from './switch.ts';

const subjectOf = (rollout?: string) => (rollout === undefined ? 'Drover' : `Rollout ${rollout}`);

const setPause = (rollout: string | undefined, options: SwitchOptions) =>
  throwSwitch(options, async (ports) => {
    const { changed, pause: signature } = await pauseActions(ports, rollout, whoOf(options));
    const rival = rivalOf((await loadControls(ports.table)).leadership, ports.clock.now());
    if (rival) printWarning(`this does not stop ${rival}, which holds the Lease and goes on acting; pause it too`);
    const lines = [
      changed
        ? `${subjectOf(rollout)} is paused: its actions stop within 2 s, and every node and deadline stays as it is.`
        : `${subjectOf(rollout)} was paused already, ${describeSignature(signature)}`,
      rollout === undefined && "Kubernetes' own controller, where it runs, still deletes pods on NoExecute taints.",
    ];
    return { data: { rollout, paused: true, changed }, lines };
  });

export const pause = switchCommand('pause')
  .description('stop one rollout, or every action, and lose nothing')
  .argument('[rollout]', 'the rollout to pause (default: everything, evictions too)')
  .examples({
    'Stop everything': 'drover pause --stage prod --reason "INC-2041: the XID reports look wrong"',
    'Stop one rollout': 'drover pause gpu-driver',
  })
  .action(setPause);

const liftPause = (rollout: string | undefined, options: SwitchOptions) =>
  throwSwitch(options, async (ports) => {
    const { left, changed } = await resumeActions(ports, rollout, whoOf(options));
    const lines = [
      `${subjectOf(rollout)} ${changed ? 'is resumed' : 'was not paused'}.`,
      left.all && `Everything is still paused, ${describeSignature(left.all)}`,
      ...Object.entries(left.rollouts).map(([name, by]) => `Rollout ${name} is still paused, ${describeSignature(by)}`),
    ];
    return { data: { rollout, paused: left.all !== undefined, changed }, lines };
  });

export const resume = switchCommand('resume')
  .description('lift a pause')
  .argument('[rollout]', 'the rollout to resume (default: the pause of everything)')
  .examples({ 'Go on': 'drover resume --stage prod', 'With one rollout': 'drover resume gpu-driver' })
  .action(liftPause);

export const retry = switchCommand('retry')
  .description('send a node round again whose upgrade has failed, or that was let off a rollout')
  .argument('<node>', 'NAME or node/NAME', parseNodeName)
  .examples({ 'After the pod that blocked it has been moved': 'drover retry gpu-17 --stage prod' })
  .action((node: string, options: SwitchOptions) =>
    throwSwitch(options, async (ports) => {
      const rollout = await retryNode(ports, node, whoOf(options));
      return { data: { node, rollout }, lines: [`Node ${node} goes round again in the rollout ${rollout}.`] };
    }),
  );

function isHeldByBreaker(row: NodeRow): boolean {
  const request = requestOf(row, REPAIR);
  return !!request && !request.blocker && isSubjectToBreaker(request) && !operationOf(row, REPAIR);
}

async function loadBreaker({ table, clock }: ControlPorts) {
  const records = (await evictionRecords.load(table)).filter(({ state }) => state === 'held');
  const controls = await loadControls(table);
  const rows = controls.breaker.tripped ? await nodeRows.load(table) : [];
  const repairs = rows.filter(isHeldByBreaker).length;
  const held = { pods: records.length, nodes: new Set(records.map(({ node }) => node)).size, repairs };
  const waiting = `${counted(held.pods, 'eviction')} on ${counted(held.nodes, 'node')}, and ${counted(repairs, 'repair')}`;
  return { status: breakerStatus(controls, clock.now()), held, waiting };
}

async function showBreaker(options: SwitchOptions): Promise<void> {
  const { status, held, waiting } = await withStack(options, loadBreaker);
  const reset = status.state !== 'off' && status.lastReset;
  const lines = [
    `The breaker is ${describeBreaker(status)}.`,
    status.state === 'tripped' && `It holds ${waiting}; "drover status" lists them.`,
    reset && `It was last reset by ${reset.by} at ${reset.at}${reset.reason ? `: ${reset.reason}` : ''}`,
  ];
  printAnswer(options, { data: { ...status, held }, lines });
}

const closeBreaker = (options: SwitchOptions) =>
  throwSwitch(options, async (ports) => {
    const { held, waiting } = await loadBreaker(ports);
    const wasTripped = await resetBreaker(ports, whoOf(options));
    const line = wasTripped
      ? `The breaker is reset. What it held (${waiting}) is decided afresh. The evictions count against its limit again.`
      : 'The breaker had not tripped; its count starts again.';
    return { data: { reset: true, wasTripped, held }, lines: [line] };
  });

export const breaker = switchCommand('breaker')
  .description('show the breaker, which holds evictions and repairs once too many nodes are sick, or reset it')
  .addArgument(new Argument('[action]', 'reset: close it, and decide every eviction afresh').choices(['reset']))
  .examples({
    'See what it holds': 'drover breaker --stage prod',
    'Let evictions go on': 'drover breaker reset --stage prod --reason "the faults are real: a PDU failed"',
  })
  .action((action: 'reset' | undefined, options: SwitchOptions) =>
    action === 'reset' ? closeBreaker(options) : showBreaker(options),
  );
