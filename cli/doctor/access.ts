import { ACCESS, type Access, NOTICE_ACCESS, POD_ACCESS, providersOf, templatesOf } from '../../shared/cluster/rbac.ts';
import { unique } from '../../shared/model/collections.ts';
import { mapLimited } from '../../shared/model/concurrency.ts';
import { valueAt } from '../../shared/model/json.ts';
import { API, type ApiKind, refOf } from '../../shared/model/kinds.ts';
import { EVICT_AT_ANNOTATION } from '../../shared/model/objects/eviction-terms.ts';
import type { Policy } from '../../shared/model/policy.ts';
import { someOf } from '../../shared/model/text.ts';
import { type Finding, findingsOf } from './finding.ts';
import type { Probe } from './probe.ts';

const rbac = findingsOf('rbac');

const needsOf = (by: string, access: Access, template?: { namespace: string; name: string }) =>
  (['read', 'act'] as const).flatMap((part) =>
    Object.entries<string[]>(access[part] ?? {}).flatMap(([path, verbs]) => {
      const [kind, subresource] = path.split('/');
      const { group, plural: resource } = API[kind as ApiKind];
      return verbs.map((verb) => ({
        by,
        part,
        kind,
        holder: access.group,
        resourceAttributes: {
          verb,
          group,
          resource,
          subresource,
          namespace: template?.namespace,
          name: kind === 'PodTemplate' ? template?.name : undefined,
        },
      }));
    }),
  );

type Need = ReturnType<typeof needsOf>[number];

const NEEDS = Object.entries(ACCESS).flatMap(([by, access]) => needsOf(by, access));

/** Rights that only one feature needs. `flag` makes `manifests` print them. */
const FEATURES: { needs: Need[]; isOn(policy: Policy): boolean; so: string; flag?: string }[] = [
  {
    needs: NEEDS.filter(({ by }) => by === 'repair-machine'),
    isOn: (policy) => providersOf(policy).includes('aws'),
    so: 'as the provider aws needs to',
  },
  {
    needs: NEEDS.filter(({ kind }) => kind === 'Job' || kind === 'JobSet'),
    isOn: ({ rollouts }) => rollouts.some(({ protectJobs }) => protectJobs),
    so: "so a rollout cannot count a Job's retries, and waits for every Job to end",
  },
  {
    needs: needsOf('upgrade-node', NOTICE_ACCESS),
    isOn: ({ rollouts }) => rollouts.some(({ noticeSeconds }) => noticeSeconds > 0),
    so: `so a pod gets its notice as an Event, but not as ${EVICT_AT_ANNOTATION}`,
    flag: '--notices',
  },
];

/** The policy says in which namespaces pods are made. */
function podFeature(policy: Policy): (typeof FEATURES)[number] {
  const { podTemplates } = templatesOf(policy);
  return {
    needs: podTemplates.flatMap((key) =>
      Object.entries(POD_ACCESS).flatMap(([by, act]) =>
        needsOf(by, { group: ACCESS[by]?.group, read: {}, act } as Access, refOf(key)),
      ),
    ),
    isOn: () => podTemplates.length > 0,
    so: `so no pod can be made from ${someOf(podTemplates)}`,
    flag: '--policy FILE',
  };
}

const basic = (part: Need['part']) =>
  NEEDS.filter((need) => need.part === part && !FEATURES.some(({ needs }) => needs.includes(need)));

/** What is not allowed, to the kubeconfig's user or else to each function's group. Undefined if one may not ask. */
async function denied(probe: Probe, needs: Need[], asGroups: boolean): Promise<string[] | undefined> {
  const path = `/apis/authorization.k8s.io/v1/${asGroups ? '' : 'self'}subjectaccessreviews`;
  const answers = await mapLimited(needs, 8, async ({ holder, resourceAttributes }) => {
    const { ok, json } = await probe({
      method: 'POST',
      path,
      body: { spec: { resourceAttributes, groups: asGroups ? [holder] : undefined } },
    });
    const { verb, resource, subresource } = resourceAttributes;
    const name = `${verb} ${resource}${subresource ? `/${subresource}` : ''}`;
    return { ok, allowed: valueAt(json, ['status', 'allowed']), name };
  });
  return answers.every(({ ok }) => ok)
    ? unique(answers.filter(({ allowed }) => !allowed).map(({ name }) => name))
    : undefined;
}

async function ownAccess(probe: Probe): Promise<Finding> {
  const review = await probe({ method: 'POST', path: '/apis/authentication.k8s.io/v1/selfsubjectreviews', body: {} });
  const name = valueAt(review.json, ['status', 'userInfo', 'username']);
  const user = name ? `the user ${name}` : "the kubeconfig's user";
  const remedy = `as an admin, run: drover manifests --user ${name ?? 'NAME'} | kubectl apply -f -`;
  const [read, act] = await Promise.all([denied(probe, basic('read'), false), denied(probe, basic('act'), false)]);
  if (!read || !act) return rbac.warn(`the server would not say what ${user} may do`, remedy);
  if (read.length > 0) return rbac.fail(`${user} may not ${someOf(read, 4)}`, remedy);
  if (act.length > 0) return rbac.warn(`${user} can observe but not enforce, as it may not ${someOf(act, 4)}`, remedy);
  return rbac.ok(`${user} may do all that "drover run" does to evict, drain and upgrade`);
}

/** A stack's functions sign in as these groups on EKS, and nowhere else. Only an admin may ask about others. */
async function stackAccess(probe: Probe): Promise<Finding[]> {
  const [read, act] = await Promise.all([denied(probe, basic('read'), true), denied(probe, basic('act'), true)]);
  if (!read || !act) return [];
  if (read.length + act.length === 0) return [rbac.ok("the groups of a stack on AWS have Drover's roles")];
  const message = `the groups of a stack on AWS may not ${someOf([...read, ...act], 3)}`;
  return [rbac.info(message, 'if you deploy to AWS, run: drover manifests | kubectl apply -f -')];
}

async function featureAccess(probe: Probe, { needs, so, flag }: (typeof FEATURES)[number], asGroups: boolean) {
  const lacking = (await denied(probe, needs, asGroups)) ?? [];
  const who = asGroups ? 'the groups of a stack on AWS' : "the kubeconfig's user";
  const command = ['drover manifests', flag, !asGroups && '--user NAME'].filter(Boolean).join(' ');
  return lacking.length > 0
    ? [rbac.warn(`${who} may not ${someOf(lacking, 4)}, ${so}`, `as an admin, run: ${command} | kubectl apply -f -`)]
    : [];
}

export async function checkAccess(probe: Probe, isEks: boolean, policy?: Policy): Promise<Finding[]> {
  const features = await Promise.all(
    (policy ? [...FEATURES, podFeature(policy)].filter(({ isOn }) => isOn(policy)) : []).flatMap((feature) =>
      [false, ...(isEks ? [true] : [])].map((asGroups) => featureAccess(probe, feature, asGroups)),
    ),
  );
  return [await ownAccess(probe), ...(isEks ? await stackAccess(probe) : []), ...features.flat()];
}
