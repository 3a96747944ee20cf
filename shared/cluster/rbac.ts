import { groupBy, unique, uniqueData } from '../model/collections.ts';
import { API, type ApiKind, KINDS, type ObjectRef, type Ref, refOf } from '../model/kinds.ts';
import { LEASE } from '../model/leadership.ts';
import { podTemplateOf } from '../model/machine-policy.ts';
import type { Policy } from '../model/policy.ts';
import { remediationKind } from '../model/repair.ts';

type Resource = ApiKind | `${ApiKind}/${'status' | 'eviction'}`;
type Grants<Verb extends string> = Partial<Record<Resource, Verb[]>>;

export interface Access {
  /** The Kubernetes group that the stack's access entry puts the function's role in. */
  group: string;
  read: Grants<'get' | 'list' | 'watch'>;
  act?: Grants<'create' | 'patch' | 'delete'>;
}

const UPGRADERS = 'drover:upgraders';
const RECOUNTERS = 'drover:recounters';
const WATCHERS = 'drover:watchers';

/** All that each function asks of the cluster, beside the Lease. No other function calls it. */
export const ACCESS: Record<string, Access> = {
  watch: {
    group: WATCHERS,
    read: Object.fromEntries(KINDS.map((kind) => [kind, ['list', 'watch']])),
  },
  evict: {
    group: 'drover:evictors',
    read: { Pod: ['get'], DeviceTaintRule: ['get'], ResourceSlice: ['list'] },
    act: { Pod: ['delete'], 'Pod/status': ['patch'], 'Pod/eviction': ['create'], Event: ['create'] },
  },
  'upgrade-node': {
    group: UPGRADERS,
    read: {
      Node: ['get'],
      Pod: ['list'],
      ResourceClaim: ['get'],
      ResourceSlice: ['list'],
      DaemonSet: ['get'],
      ControllerRevision: ['list'],
      PodDisruptionBudget: ['list'],
      Job: ['get'],
      JobSet: ['get'],
    },
    act: { Node: ['patch'], Pod: ['delete'], 'Pod/status': ['patch'], 'Pod/eviction': ['create'], Event: ['create'] },
  },
  'repair-machine': {
    group: 'drover:repairers',
    read: { Node: ['get'], Pod: ['list'], ResourceClaim: ['get'], ResourceSlice: ['list'], NodeClaim: ['list'] },
    act: { NodeClaim: ['delete'] },
  },
  recount: {
    group: RECOUNTERS,
    read: { Node: ['get'], Pod: ['list'], PodDisruptionBudget: ['list'], NodePool: ['get'] },
    act: { Event: ['create'], 'NodePool/status': ['patch'] },
  },
};

/** What `noticeSeconds` needs to write its annotation. Kubernetes cannot narrow it to annotations, so it is a role apart. */
export const NOTICE_ACCESS = { group: UPGRADERS, read: {}, act: { Pod: ['patch'] } } satisfies Access;

/** What the `podTemplate` provider and tests need, in the namespace of their templates. */
export const POD_ACCESS = {
  'upgrade-node': { PodTemplate: ['get'], Pod: ['get', 'create', 'delete'] },
  recount: { PodTemplate: ['get'] },
} satisfies Record<string, Grants<string>>;

/** What the `template` provider needs: of its template, and of the objects that it makes from that. */
export const REMEDIATION_VERBS = { template: ['get'], object: ['get', 'create', 'delete'] };

export interface Subject {
  kind: 'User' | 'Group' | 'ServiceAccount';
  name: string;
  namespace?: string;
}

interface RbacOptions {
  readOnly?: boolean;
  notices?: boolean;
  subjects?: Subject[];
}

const RBAC = 'rbac.authorization.k8s.io';

interface Rule {
  apiGroups: (string | undefined)[];
  resources: string[];
  resourceNames?: string[];
  verbs?: string[];
}

const inGroup = (name: string): Subject => ({ kind: 'Group', name });

/** One rule for the resources that share a group and verbs. */
function rulesOf(grants: Grants<string>) {
  const each = Object.entries(grants).map(([resource, verbs]) => {
    const [kind, ...subresource] = resource.split('/');
    const { group, plural } = API[kind as ApiKind];
    return { group, resource: [plural, ...subresource].join('/'), verbs };
  });
  return [...groupBy(each, ({ group, verbs }) => `${group} ${verbs}`).values()].map((alike) => ({
    apiGroups: [alike[0]?.group],
    resources: alike.map(({ resource }) => resource),
    verbs: alike[0]?.verbs,
  }));
}

/** For the whole cluster, unless a namespace is given. */
function boundRole(name: string, rules: Rule[], subjects: Subject[], namespace?: string) {
  const role = namespace ? 'Role' : 'ClusterRole';
  const head = (kind: string) => ({
    apiVersion: `${RBAC}/v1`,
    kind,
    metadata: { name, ...(namespace && { namespace }), labels: { 'app.kubernetes.io/name': 'drover' } },
  });
  return [
    { ...head(role), rules },
    {
      ...head(`${role}Binding`),
      roleRef: { apiGroup: RBAC, kind: role, name },
      subjects: subjects.map((subject) => (subject.namespace ? subject : { apiGroup: RBAC, ...subject })),
    },
  ];
}

/** A role for each function's reading and one for its acting, bound to its group and to any further subjects. */
export function rbacManifests({ readOnly = false, notices = false, subjects = [] }: RbacOptions = {}) {
  const role = (name: string, rules: Rule[], group: string, namespace?: string) =>
    boundRole(`drover-${name}`, rules, [inGroup(group), ...subjects], namespace);
  // `watch` holds one Lease. RBAC cannot limit a `create` to a name.
  const onLease = (verb: string) =>
    rulesOf({ Lease: [verb] }).map((rule) => ({ ...rule, resourceNames: [LEASE.name] }));
  const holdLease = [...rulesOf({ Lease: ['create'] }), ...onLease('patch')];
  return [
    ...Object.entries(ACCESS).flatMap(([name, { group, read, act }]) => [
      ...role(`${name}-read`, rulesOf(read), group),
      ...(act && !readOnly ? role(`${name}-act`, rulesOf(act), group) : []),
    ]),
    ...(notices ? role('notices', rulesOf(NOTICE_ACCESS.act), NOTICE_ACCESS.group) : []),
    ...role('lease-read', onLease('get'), WATCHERS, LEASE.namespace),
    ...(readOnly ? [] : role('lease-act', holdLease, WATCHERS, LEASE.namespace)),
  ];
}

/** `upgrade-node` uses a template, and `recount` reads a rollout's template before it lets a node start. */
function templateRoles(name: string, use: Rule[], read: Rule[], subjects: Subject[], namespace?: string) {
  return [
    ...boundRole(name, use, [inGroup(UPGRADERS), ...subjects], namespace),
    ...boundRole(`${name}-read`, read, [inGroup(RECOUNTERS)], namespace),
  ];
}

/** Kubernetes' own guess, which is also what kubebuilder gives a new kind. */
const pluralOf = (kind: string) => `${kind.toLowerCase().replace(/s$/, 'se').replace(/y$/, 'ie')}s`;

function remediationRoles(templates: ObjectRef[], subjects: Subject[]) {
  const on = ({ apiVersion }: ObjectRef, kind: string) => ({
    apiGroups: [apiVersion.split('/')[0]],
    resources: [pluralOf(kind)],
  });
  const read = templates.map((each) => ({
    ...on(each, each.kind),
    resourceNames: [each.name],
    verbs: REMEDIATION_VERBS.template,
  }));
  const act = templates.map((each) => ({ ...on(each, remediationKind(each)), verbs: REMEDIATION_VERBS.object }));
  return templateRoles('drover-remediation', [...read, ...act], read, subjects);
}

/** Whoever may create pods in a namespace may run anything there, so this role is for the templates' namespace alone. */
function podRoles(namespace: string, templates: Ref[], subjects: Subject[]) {
  const resourceNames = templates.map(({ name }) => name);
  const rules = (grants: Grants<string>) =>
    rulesOf(grants).map((rule) =>
      rule.resources.includes(API.PodTemplate.plural) ? { ...rule, resourceNames } : rule,
    );
  return templateRoles(
    'drover-pods',
    rules(POD_ACCESS['upgrade-node']),
    rules(POD_ACCESS.recount),
    subjects,
    namespace,
  );
}

/** The roles that a policy's templates need besides. */
export function policyManifests(policy: Policy, subjects: Subject[] = []) {
  const { templates, podTemplates } = templatesOf(policy);
  const byNamespace = groupBy(podTemplates.map(refOf), ({ namespace }) => namespace);
  return [
    ...(templates.length > 0 ? remediationRoles(templates, subjects) : []),
    ...[...byNamespace].flatMap(([namespace, refs]) => podRoles(namespace, refs, subjects)),
  ];
}

export const providersOf = ({ repair, rollouts }: Policy) =>
  [repair, ...rollouts.map(({ nodes }) => nodes)].flatMap((each) => each?.provider ?? []);

/** The remediation templates and PodTemplates that a policy names. */
export function templatesOf(policy: Policy) {
  const { repair, rollouts } = policy;
  const providers = providersOf(policy);
  const templates = uniqueData(
    providers.flatMap((each) => (typeof each === 'object' && 'template' in each ? each.template : [])),
  );
  const tests = [...(repair?.tests ?? []), ...rollouts.flatMap((each) => each.tests)];
  const podTemplates = unique([
    ...providers.flatMap((each) => podTemplateOf(each) ?? []),
    ...tests.map(({ podTemplate }) => podTemplate),
  ]);
  return { templates, podTemplates };
}
