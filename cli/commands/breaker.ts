import { Argument } from 'commander';
import { resetBreaker } from '../../shared/controllers/controls.ts';
import { type NodeRow, operationOf, requestOf } from '../../shared/model/node-row.ts';
import { isSubjectToBreaker, REPAIR } from '../../shared/model/request.ts';
import { loadControls } from '../../shared/projection/controls.ts';
import { loadOpenEvictions } from '../../shared/projection/evictions.ts';
import { loadNodeRows } from '../../shared/projection/operations.ts';
import { breakerStatus } from '../insight/status.ts';
import { describeBreaker } from '../output/insight/status.ts';
import { print } from '../output/print.ts';
import { counted, plain } from '../output/terminal.ts';
import { withStack } from '../stack/connect.ts';
import type { DroverCommand } from './command.ts';
import { printSwitch, type SwitchOptions, switchOptions, whoOf } from './signature.ts';

function isHeldByBreaker(row: NodeRow): boolean {
  const request = requestOf(row, REPAIR);
  return !!request && !request.blocker && isSubjectToBreaker(request) && !operationOf(row, REPAIR);
}

function breaker(action: 'reset' | undefined, options: SwitchOptions): Promise<void> {
  return withStack(options, async (ports, reached) => {
    const records = (await loadOpenEvictions(ports.table)).filter(({ state }) => state === 'held');
    const controls = await loadControls(ports.table);
    const rows = controls.breaker.tripped ? await loadNodeRows(ports.table) : [];
    const repairs = rows.filter(isHeldByBreaker).length;
    const held = { pods: records.length, nodes: new Set(records.map(({ node }) => node)).size, repairs };
    const waiting = `${counted(held.pods, 'eviction')} on ${counted(held.nodes, 'node')}, and ${counted(repairs, 'repair')}`;
    if (action === 'reset') {
      const wasTripped = await resetBreaker(ports, whoOf(options));
      const lines = wasTripped
        ? [
            `The breaker is reset. What it held (${waiting}) is decided afresh. The evictions count against its limit again.`,
          ]
        : ['The breaker had not tripped; its count starts again.'];
      return printSwitch(options, reached, { reset: true, wasTripped, held }, lines);
    }
    const status = breakerStatus(controls, ports.clock.now());
    const reset = status.state !== 'off' && status.lastReset;
    const lines = [
      `The breaker is ${describeBreaker(status)}.`,
      status.state === 'tripped' && `It holds ${waiting}; "drover status" lists them.`,
      reset && `It was last reset by ${reset.by} at ${reset.at}${reset.reason ? `: ${reset.reason}` : ''}`,
    ];
    print(options.output, { ...status, held }, () => lines.flatMap((line) => (line ? plain(line) : [])).join('\n'));
  });
}

export function register(program: DroverCommand): void {
  switchOptions(program.command('breaker'))
    .description('show the breaker, which holds evictions and repairs once too many nodes are sick, or reset it')
    .addArgument(new Argument('[action]', 'reset: close it, and decide every eviction afresh').choices(['reset']))
    .examples({
      'See what it holds': 'drover breaker --stage prod',
      'Let evictions go on': 'drover breaker reset --stage prod --reason "the faults are real: a PDU failed"',
    })
    .action(breaker);
}
