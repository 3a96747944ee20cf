// Whether the kubeconfig's user, and the groups of a stack on AWS, have the rights that Drover needs.

import type { Cluster } from '../../shared/cluster/cluster.ts';
import { ignoring } from '../../shared/cluster/errors.ts';
import { readLease } from '../../shared/cluster/lease.ts';
import { ACCESS, NOTICE_ACCESS, POD_ACCESS, providersOf, templatesOf } from '../../shared/cluster/rbac.ts';
import { unique } from '../../shared/model/collections.ts';
import { mapLimited } from '../../shared/model/concurrency.ts';
import { valueAt } from '../../shared/model/json.ts';
import { API, type ApiKind, type Ref, refOf } from '../../shared/model/kinds.ts';
import { GRANT_THE_LEASE, LEASE } from '../../shared/model/leadership.ts';
import { EVICT_AT_ANNOTATION } from '../../shared/model/objects/eviction-terms.ts';
import type { Policy } from '../../shared/model/policy.ts';
import { someOf } from '../../shared/model/text.ts';
import { relative, seconds } from '../../shared/model/time.ts';
import { grant, HELM_ALL_ROLES, HELM_POLICY } from '../output/rights.ts';
import { type Finding, findingsOf } from './finding.ts';
import type { Probe } from './probe.ts';

const rbac = findingsOf('rbac');
const GROUPS = 'the groups of a stack on AWS';

/** `by` is the function that needs these rights. `ref` narrows them to a namespace, and where RBAC can, to a name. */
const needsOf = (by: string, grants: Record<string, string[]> = {}, ref?: Ref) =>
  Object.entries(grants).flatMap(([path, verbs]) => {
    const [kind, subresource] = path.split('/');
    const { group, plural: resource } = API[kind as ApiKind];
    return verbs.map((verb) => {
      const name = kind === 'Pod' || verb === 'create' ? undefined : ref?.name;
      return { by, kind, resourceAttributes: { verb, group, resource, subresource, namespace: ref?.namespace, name } };
    });
  });

type Need = ReturnType<typeof needsOf>[number];

const READS = Object.entries(ACCESS).flatMap(([by, { read }]) => needsOf(by, read));
const ACTS = Object.entries(ACCESS).flatMap(([by, { act }]) => needsOf(by, act));
const isForAws = ({ by }: Need) => by === 'repair-machine';
const isForJobs = ({ kind }: Need) => kind === 'Job' || kind === 'JobSet';

/** The rights that only some feature of this policy needs. `flag` makes `manifests` print them, and `helm` the chart. */
function featuresOf(policy: Policy): { needs: Need[]; so: string; flag?: string; helm?: string }[] {
  const { podTemplates } = templatesOf(policy);
  return [
    providersOf(policy).includes('aws') && {
      needs: [...READS, ...ACTS].filter(isForAws),
      so: 'as the provider aws needs to',
    },
    policy.rollouts.some(({ protectJobs }) => protectJobs) && {
      needs: READS.filter(isForJobs),
      so: "so a rollout cannot count a Job's retries, and waits for every Job to end",
    },
    policy.rollouts.some(({ noticeSeconds }) => noticeSeconds > 0) && {
      needs: needsOf('upgrade-node', NOTICE_ACCESS.act),
      so: `so a pod gets its notice as an Event, but not as ${EVICT_AT_ANNOTATION}`,
      flag: '--notices',
      helm: 'set rbac.notices',
    },
    podTemplates.length > 0 && {
      needs: podTemplates.flatMap((key) =>
        Object.entries(POD_ACCESS).flatMap(([by, may]) => needsOf(by, may, refOf(key))),
      ),
      so: `so no pod can be made from ${someOf(podTemplates)}`,
      flag: '--policy FILE',
      helm: HELM_POLICY,
    },
  ].filter((feature) => !!feature);
}

/** What is not allowed, to the kubeconfig's user or else to each function's group. Undefined if one may not ask. */
async function denied(probe: Probe, needs: Need[], asGroups = false): Promise<string[] | undefined> {
  const path = `/apis/authorization.k8s.io/v1/${asGroups ? '' : 'self'}subjectaccessreviews`;
  const answers = await mapLimited(needs, 8, async ({ by, resourceAttributes }) => {
    const spec = { resourceAttributes, groups: asGroups ? [ACCESS[by]?.group] : undefined };
    const { ok, json } = await probe({ method: 'POST', path, body: { spec } });
    const { verb, resource, subresource } = resourceAttributes;
    const name = `${verb} ${resource}${subresource ? `/${subresource}` : ''}`;
    return { ok, lacking: valueAt(json, ['status', 'allowed']) ? [] : [name] };
  });
  return answers.every(({ ok }) => ok) ? unique(answers.flatMap(({ lacking }) => lacking)) : undefined;
}

/** What is denied of the rights that every policy needs: those to read, and those to act. */
function basicsDenied(probe: Probe, asGroups: boolean) {
  const isBasic = (need: Need) => !isForAws(need) && !isForJobs(need);
  return Promise.all([READS, ACTS].map((needs) => denied(probe, needs.filter(isBasic), asGroups)));
}

async function ownAccess(probe: Probe): Promise<Finding> {
  const review = await probe({ method: 'POST', path: '/apis/authentication.k8s.io/v1/selfsubjectreviews', body: {} });
  const name = valueAt(review.json, ['status', 'userInfo', 'username']);
  const user = name ? `the user ${name}` : "the kubeconfig's user";
  const remedy = grant([`--user ${name ?? 'NAME'}`], HELM_ALL_ROLES);
  const [read, act] = await basicsDenied(probe, false);
  if (!read || !act) return rbac.warn(`the server would not say what ${user} may do`, remedy);
  if (read.length > 0) return rbac.fail(`${user} may not ${someOf(read, 4)}`, remedy);
  if (act.length > 0) return rbac.warn(`${user} can observe but not enforce, as it may not ${someOf(act, 4)}`, remedy);
  return rbac.ok(`${user} may do all that "drover run" does to evict, drain and upgrade`);
}

/** A stack's functions sign in as these groups on EKS, and nowhere else. Only an admin may ask about others. */
async function stackAccess(probe: Probe): Promise<Finding[]> {
  const [read, act] = await basicsDenied(probe, true);
  if (!read || !act) return [];
  if (read.length + act.length === 0) return [rbac.ok(`${GROUPS} have Drover's roles`)];
  const message = `${GROUPS} may not ${someOf([...read, ...act], 3)}`;
  return [rbac.info(message, `if you deploy to AWS, ${grant([])}`)];
}

export async function checkAccess(probe: Probe, isEks: boolean, policy?: Policy): Promise<Finding[]> {
  const features = (policy ? featuresOf(policy) : []).flatMap(({ needs, so, flag, helm = HELM_ALL_ROLES }) =>
    (isEks ? [false, true] : [false]).map(async (asGroups) => {
      const lacking = await denied(probe, needs, asGroups);
      if (!lacking?.length) return [];
      const message = `${asGroups ? GROUPS : "the kubeconfig's user"} may not ${someOf(lacking, 4)}, ${so}`;
      return rbac.warn(message, asGroups ? grant([flag]) : grant([flag, '--user NAME'], helm));
    }),
  );
  return (await Promise.all([ownAccess(probe), isEks ? stackAccess(probe) : [], ...features])).flat();
}

async function holderOf(cluster: Cluster, now: number): Promise<Finding> {
  const { ok, info } = findingsOf('lease');
  const { holder, released, renewedAt = now, durationSeconds = 0 } = (await readLease(cluster)) ?? {};
  if (!holder || released) return ok('no Drover is enforcing on this cluster');
  const renewed = `renewed ${relative(Math.min(renewedAt, now - 1000), now)}`;
  return now < renewedAt + seconds(durationSeconds)
    ? info(`${holder.name} holds the Lease, ${renewed}; any other Drover stands by`)
    : ok(`the Lease of ${holder.name} has expired: it was ${renewed}`);
}

/** Who acts on the cluster, and whether this user could take turns with them. */
export async function checkLease(cluster: Cluster, probe: Probe): Promise<Finding[]> {
  const holder = await holderOf(cluster, Date.now()).catch(ignoring(403));
  const lacking = await denied(probe, needsOf('watch', { Lease: ['create', 'patch'] }, LEASE));
  if (holder && lacking?.length === 0) return [holder];
  const message = 'this user has no right to the Lease kube-system/drover, so it can observe but not enforce';
  return [...(holder ? [holder] : []), findingsOf('lease').warn(message, GRANT_THE_LEASE)];
}
