import { Option } from 'commander';
import { admissionManifests } from '../../shared/cluster/admission.ts';
import { deploymentManifests } from '../../shared/cluster/deployment.ts';
import { policyManifests, rbacManifests, type Subject } from '../../shared/cluster/rbac.ts';
import { uniqueData } from '../../shared/model/collections.ts';
import { InputError } from '../../shared/model/errors.ts';
import { checkDocument } from '../input/document.ts';
import { LIMITS } from '../input/limits.ts';
import { storablePolicy } from '../input/policy.ts';
import { readSource } from '../input/source.ts';
import { formatYaml, print } from '../output/print.ts';
import { formatTable } from '../output/table.ts';
import { DroverCommand, type ViewOptions } from './command.ts';
import { matching, notEmpty, parser, repeated } from './options.ts';

interface Options extends ViewOptions {
  readOnly?: boolean;
  notices?: boolean;
  admission?: boolean;
  policy?: string;
  image?: string;
  clusterName?: string;
  user?: Subject[];
  group?: Subject[];
  serviceAccount?: Subject[];
}

const subjectName = matching(/\S/, 'It is empty.');
const named = (kind: 'User' | 'Group') => repeated((text): Subject => ({ kind, name: subjectName(text) }));
const namespaceName = matching(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'Expected the name of a namespace.');

const account = parser((text): Subject | undefined => {
  const [, namespace, name] = /^([a-z0-9][-a-z0-9]*)[/:]([a-z0-9][-.a-z0-9]*)$/.exec(text) ?? [];
  return name ? { kind: 'ServiceAccount', namespace, name } : undefined;
}, 'Expected NAMESPACE/NAME, such as kube-system/drover.');

/** The checked policy, and its text with its comments. */
async function policyIn(file: string | undefined) {
  if (file === undefined) return { text: 'version: 1\nmode: observe\n' };
  const source = await readSource(file, LIMITS.documentBytes);
  return { policy: checkDocument(source, storablePolicy).value, text: source.bytes.toString() };
}

export const manifests = new DroverCommand('manifests')
  .description('print the RBAC that Drover needs, and with --image a Deployment, for kubectl apply')
  .addOption(
    new Option('--notices', 'also allow patching pods, for the annotation of noticeSeconds').conflicts('readOnly'),
  )
  .option('--read-only', 'leave out the roles that act; the rest is enough for observe mode')
  .option('--admission', 'also refuse NoExecute rules that name no pool')
  .option(
    '--policy <file>',
    "also allow what this policy's templates and tests need, and give it to the Deployment",
    notEmpty,
  )
  .option('--image <image>', 'also print a Deployment of this image, with its account, volume and policy', notEmpty)
  .option('-n, --namespace <name>', "the Deployment's namespace (default: kube-system)", namespaceName)
  .option('--cluster-name <name>', "what the Deployment's chat messages call the cluster", notEmpty)
  .option('--user <name>', 'also bind every role to this user', named('User'))
  .option('--group <name>', 'also bind every role to this group', named('Group'))
  .option('--service-account <namespace/name>', 'also bind every role to this service account', repeated(account))
  .outputOption('yaml')
  .examples({
    'For a stack on AWS and an EKS cluster': 'drover manifests | kubectl apply -f -',
    'For "drover run", or a kubeconfig in Secrets Manager': 'drover manifests --service-account kube-system/drover',
    'Run it in the cluster': 'drover manifests --image registry.example.com/drover:0.2.0 --policy policy.yaml',
    'See what each role allows': 'drover manifests -o table',
  })
  .action(async (options: Options) => {
    const { output, readOnly, notices, admission, image, user = [], group = [], serviceAccount = [] } = options;
    if (image === undefined && (options.namespace ?? options.clusterName) !== undefined)
      throw new InputError('--namespace and --cluster-name are for a Deployment; name its image with --image');
    const { namespace = 'kube-system', clusterName } = options;
    const own: Subject[] = image ? [{ kind: 'ServiceAccount', namespace, name: 'drover' }] : [];
    const subjects = uniqueData([...user, ...group, ...serviceAccount, ...own]);
    const rbac = rbacManifests({ readOnly, notices, subjects });
    const { policy, text } = await policyIn(options.policy);
    if (policy && !readOnly) rbac.push(...policyManifests(policy, subjects));
    const guards = admission ? admissionManifests() : [];
    const workload = image ? deploymentManifests({ namespace, image, clusterName, policy: text }) : [];
    const items = [...rbac, ...guards, ...workload];
    if (output === 'yaml') return void process.stdout.write(`${items.map(formatYaml).join('\n---\n')}\n`);
    const rows = rbac.flatMap((item) =>
      'rules' in item
        ? item.rules.map(({ verbs = [], resources }) => [item.metadata.name, verbs.join(', '), resources.join(', ')])
        : [],
    );
    print(output, { apiVersion: 'v1', kind: 'List', items }, () => formatTable(['ROLE', 'VERBS', 'RESOURCES'], rows));
  });
