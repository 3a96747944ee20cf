// What Drover owes to Jobs, gangs and deadlines. It shares no code with the engine.
//
// - Work that can wait fails no Job, counting the peers that fail with an evicted pod. Excused by: An urgent fault
//   under a gang, or under a pod with all the node's GPUs. A binding deadline that is near.
// - A gang that fits is interrupted once: all its nodes that need the work are cordoned first. With no other change,
//   it does not restart on an idle node that has yet to be done. Excused by: Too little budget for it and the gangs
//   that share its nodes, at any time in the last 3 minutes.
// - No pod runs on a node at its binding deadline. Excused by: Held nodes and urgent faults that had every slot.
// - No node is held, or waits, for a cause that had gone 2 minutes before. Nobody runs drover retry once the faults
//   stop. Excused by: A pause or observe mode.
import { GRACE, gangOf, isRunning, LONGEST_SILENCE, LONGEST_STEP, unique } from './terms.ts';

const hostsOf = (pods) => unique(pods.map(({ spec }) => spec.nodeName));

export class WorkOracle {
  /** When each pod was evicted for work that could have waited, by UID. */
  #evictedAt = new Map();
  /** For each source and gang, the nodes that the source had yet to do and that had room when it last stopped the gang. */
  #traps = new Map();

  /**
   * `world` is the main oracle's account of the cluster. Each of `sources` is one reason to empty a node:
   * - `kind` is its name in a node's row, and `limit()` how many nodes it may have at once.
   * - `wants(node, since)`: it has had to empty the node since then, and nothing keeps it from doing so.
   * - `isTakenByOthers(node)`: that Node object uses up its budget without being in its hands.
   * - `cannotWait(node, pod)`: it may stop that pod for this node's sake, whatever becomes of the pod's Job.
   */
  constructor(
    private readonly run,
    private readonly world,
    private readonly sources,
  ) {}

  #jobPods = (objects) => this.world.all('Pod', objects).filter(({ metadata }) => metadata.namespace === 'ml');

  /** `objects` is the cluster just before the eviction. */
  judgeEviction(pod, objects) {
    const gang = gangOf(pod);
    const members = gang ? this.#jobPods(objects).filter((each) => gangOf(each) === gang) : [pod];
    const hosts = hostsOf(members);
    if (hosts.some((node) => this.sources.some((source) => source.cannotWait(node, pod)))) return;
    this.#evictedAt.set(pod.metadata.uid, this.run.clock.now());
    const isWhole = gang && members.filter(isRunning).length === objects.get(`Job/${gang}`).spec.parallelism;
    if (isWhole) this.#judgeInterruption(pod, hosts, objects);
  }

  /** One restart must serve all the gang's nodes. Where two sources have begun on them, it may be for either. */
  #judgeInterruption(pod, hosts, objects) {
    const gang = gangOf(pod);
    const objections = this.sources.flatMap((source) => {
      const begun = hosts.map(this.world.operationOn).filter((operation) => operation?.source.kind === source.kind);
      if (begun.length === 0) return [];
      if (!this.#fits(gang, source)) return [undefined];
      this.run.count('gang fitted');
      const since = Math.min(...begun.map(({ startedAt }) => startedAt));
      const isOpen = (node) =>
        this.world.lately(LONGEST_STEP).every((state) => !state.objects.get(`Node/${node}`)?.spec?.unschedulable);
      const left = hosts.find((node) => source.wants(node, since) && isOpen(node));
      return [left ? `${left} was left for another time` : this.#whyAgain(pod, hosts, source, objects)];
    });
    if (objections.length > 0 && objections.every(Boolean))
      this.run.fail('gang', `${gang} fits the budget, and was interrupted, but ${objections[0]}`);
  }

  /** Where nothing is lost and nothing else happens, a gang must not restart on a node that could have gone before it. */
  #whyAgain(pod, hosts, source, objects) {
    if (!this.run.history.undisturbed) return undefined;
    const key = `${source.kind} ${gangOf(pod)}`;
    const trap = hosts.find((node) => this.#traps.get(key)?.includes(node) && source.wants(node, Infinity));
    const pods = this.#jobPods(objects);
    const isIdle = (node) => !pods.some(({ spec }) => spec.nodeName === node);
    const open = this.world
      .all('Node', objects)
      .flatMap(({ metadata, spec }) => (spec?.unschedulable ? [] : metadata.name));
    this.#traps.set(
      key,
      open.filter((node) => isIdle(node) && source.wants(node, Infinity)),
    );
    return trap && `it had been once already, while ${trap} stood idle and had yet to be done`;
  }

  /**
   * Whether its nodes, with those of the gangs that share them, fit beside the nodes that are stuck, and a disruption
   * budget could let each of those gangs go at once. That must have been so for as long as Drover's view can lag.
   */
  #fits(gang, source) {
    const stuck = new Set(this.world.stoppedLately(LONGEST_SILENCE));
    const [gangs, nodes, pods] = [new Set([gang]), new Set(), new Map()];
    let allowed = Infinity;
    for (const { objects } of this.world.lately(LONGEST_SILENCE)) {
      for (const object of objects.values()) {
        const { kind, metadata, spec } = object;
        if (kind === 'Pod' && gangOf(object)) pods.set(metadata.uid, object);
        if (kind === 'PodDisruptionBudget') allowed = Math.min(allowed, spec.maxUnavailable);
        if (kind === 'Node' && source.isTakenByOthers(object)) stuck.add(metadata.name);
      }
    }
    for (const each of gangs) {
      const members = [...pods.values()].filter((pod) => gangOf(pod) === each);
      const size = this.world.find(`Job/${each}`).spec.parallelism;
      if (members[0].metadata.labels.team === 'shared' && size > allowed) return false;
      for (const node of hostsOf(members)) nodes.add(node);
      for (const pod of pods.values()) if (nodes.has(pod.spec.nodeName)) gangs.add(gangOf(pod));
    }
    return new Set([...nodes, ...stuck]).size <= source.limit();
  }

  /**
   * A Job has failed for good, at once by the pod `fatal` or else by its count. Drover answers for the pods that it
   * evicted and for their peers, on top of the failures that it could know of.
   */
  judgeFailure({ name, failures, backoffLimit }, fatal) {
    this.run.count('job failed');
    const evictedAt = (pod) => this.#evictedAt.get((pod.after ?? pod).uid);
    const last = Math.max(...failures.flatMap((pod) => evictedAt(pod) ?? []));
    const known = failures.filter((pod) => evictedAt(pod) || pod.stoppedAt < last - GRACE);
    if (fatal ? evictedAt(fatal) : known.length > backoffLimit)
      this.run.fail('job', `work that could wait has failed ${name}, by ${known.map(({ uid }) => uid)}`);
  }

  /** The node's deadline has come, and it has been neither rebooted nor released. */
  judgeDeadline(node) {
    const left = this.#jobPods().find((pod) => pod.spec.nodeName === node && isRunning(pod));
    if (left) this.run.fail('deadline', `${left.metadata.uid} still runs on ${node} at its deadline`);
  }
}
