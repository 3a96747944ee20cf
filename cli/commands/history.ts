import type { PolicyChange } from '../../shared/model/policy-diff.ts';
import { REPAIR } from '../../shared/model/request.ts';
import { formatTime } from '../../shared/model/time.ts';
import { entriesAbout } from '../insight/history.ts';
import { assumption, parseObjectName } from '../insight/object-name.ts';
import { NOTICE_STYLES } from '../output/notice-styles.ts';
import { diffLines } from '../output/policy-changes.ts';
import { print } from '../output/print.ts';
import { formatTable } from '../output/table.ts';
import { plain, printWarning } from '../output/terminal.ts';
import { withStack } from '../stack/connect.ts';
import { type StackOptions, stackOptions } from '../stack/options.ts';
import { DroverCommand, type ViewOptions } from './command.ts';

const KINDS = [
  'pod',
  'workload',
  'node',
  'rollout',
  'daemonset',
  'nodepool',
  'nodegroup',
  'repair',
  'breaker',
  'policy',
  'drover',
];

async function showHistory(words: string[], options: StackOptions & ViewOptions): Promise<void> {
  const { namespace, since, output } = options;
  const named = words.length > 0 ? parseObjectName(words, namespace, KINDS) : undefined;
  const object = named?.kind === 'repair' ? `${REPAIR.kind}/${REPAIR.name}` : named?.object;
  const found = await withStack(options, ({ table, clock }) =>
    entriesAbout(table, {
      object,
      isWorkload: named?.kind === 'workload',
      namespace,
      since: since ?? 0,
      now: clock.now(),
    }),
  );
  if (named?.assumed && found.length === 0) printWarning(assumption(named));
  const entries = found.map(({ at, ...notice }) => ({ at: formatTime(at), ...notice }));
  print(output, { entries }, () => {
    const scope = `${object ? ` about ${object}` : ''}${since ? ` since ${formatTime(since)}` : ''}`;
    if (entries.length === 0) return plain(`Nothing is on record${scope}.`);
    const rows = entries.flatMap(({ at, object, message, type, detail }) => [
      [at, object, { text: message, style: NOTICE_STYLES[type] }],
      ...diffLines((detail?.changes ?? []) as PolicyChange[]).map((line) => ['', '', line]),
    ]);
    return formatTable(['TIME', 'OBJECT', 'WHAT HAPPENED'], rows);
  });
}

export const history = stackOptions(new DroverCommand('history'))
  .description('list what Drover did, or in observe mode would have done, and why')
  .argument(
    '[object...]',
    'only this: pod/NAMESPACE/NAME, a workload such as job/NAMESPACE/NAME, node/NAME, rollout/NAME, repair, breaker or policy',
  )
  .sinceOption('all that is kept')
  .namespaceOption()
  .outputOption()
  .examples({
    'Last night': 'drover history --since 12h --stage prod',
    'A node and its pods, even if they are gone': 'drover history node/gpu-17',
    'Each interruption of a job': 'drover history job/ml/pretrain',
    'Every fault and repair of the last week': 'drover history repair --since 7d',
    "One team's pods, with every cause": 'drover history -n ml -o json',
  })
  .action(showHistory);
