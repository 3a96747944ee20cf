// What must hold at every moment. It judges each write as it lands, by the cluster's true past and not by Drover's view.

import { currentSlicesOf, deadlinesOf, taintKey } from './deadline.ts';
import { DRIVERS, WINDOW } from './history.ts';
import { NodeOracle } from './node-oracle.ts';
import { RepairOracle } from './repair-oracle.ts';
import { hasStopped, repairOf, requestFor, upgradeOf } from './rows.ts';
import { GRACE, gangOf, gpusOf, imageOf, isOf, isReady, isUp, LONGEST_SILENCE, LONGEST_STEP, share } from './terms.ts';
import { WorkOracle } from './work-oracle.ts';

export class Oracle {
  /** By node name. */
  foreignCordons = new Set();
  /** By rollout. */
  slotHolders = {};
  /** When each slice taint was added, unless it has been lifted since. */
  firstSeen = new Map();
  /** When each was first added at all. */
  #everSeen = new Map();
  #spells = new Map();
  /** The DaemonSet that each of Drover's cordons is for. */
  #ownCordons = new Map();
  #rows = new Map();
  #objects = new Map();
  /** Each state that the cluster and the switches have been in, oldest first. */
  #past = [];
  #controls = {};
  /** The claims' results by pod UID. Kubernetes takes no device from a running pod, so they are never forgotten. */
  #held = new Map();
  #nodeNames = new Set();
  #counted = [];
  /** When each node was last seen to be held, or to wait without end. */
  #stoppedAt = new Map();

  constructor(
    private readonly run,
    private readonly history,
  ) {
    run.cluster.onChange((kind, event) => kind !== 'Event' && this.#follow(kind, event));
    const world = {
      find: (key) => this.#objects.get(key),
      all: this.#all,
      lately: (span) => this.#lately(span),
      entries: () => this.#entries(),
      nodeCount: () => this.#nodeNames.size,
      rowOf: (node) => this.#rows.get(node),
      operationOn: (node) => this.#rows.get(node)?.operation,
      stoppedLately: (span) =>
        [...this.#stoppedAt].flatMap(([node, at]) =>
          at >= run.clock.now() - span || hasStopped(this.#rows.get(node).operation) ? node : [],
        ),
    };
    this.repairs = history.repair && new RepairOracle(run, history.repair, world);
    this.upkeep = history.upkeep && new NodeOracle(run, history.upkeep, world);
    const sources = [history.rollout && this.#driverRollout, this.repairs].filter(Boolean);
    this.work = history.work && new WorkOracle(run, world, sources);
  }

  /** The rollout of the GPU driver, as a source for `WorkOracle`. */
  #driverRollout = {
    kind: 'rollout',
    limit: () => share(this.history.rollout.maxUnavailable, this.#all('Node').length),
    cannotWait: () => false,
    isTakenByOthers: (node) =>
      !isUp(node) ||
      (node.spec?.unschedulable && !DRIVERS[node.metadata.annotations?.['upgrade.drover/cordon']?.split(' ')[0]]),
    wants: (node, since) =>
      !requestFor(this.#rows.get(node), 'fault') &&
      this.#lately(Math.max(GRACE, this.run.clock.now() - since)).every(({ objects }) => {
        const wanted = imageOf(objects.get('DaemonSet/driver').spec.template.spec);
        const isOld = (pod) => isOf('driver', pod) && pod.spec.nodeName === node && imageOf(pod.spec) !== wanted;
        // No rollout starts on a node that is not Ready.
        const now = objects.get(`Node/${node}`);
        return now && isUp(now) && this.#all('Pod', objects).some(isOld);
      }),
  };

  rows = () => this.run.table.dump().flatMap(({ pk, data }) => (pk.startsWith('upgrade#') ? data : []));

  #all = (kind, objects = this.#objects) => [...objects.values()].filter((each) => each.kind === kind);

  #remember() {
    const state = { objects: new Map(this.#objects), firstSeen: new Map(this.firstSeen), ...this.#controls };
    this.#past.push({ from: this.run.clock.now(), ...state });
  }

  #lately(span = GRACE) {
    const first = this.#past.findLastIndex(({ from }) => from < this.run.clock.now() - span);
    return this.#past.slice(Math.max(0, first)).filter(({ policy }) => policy);
  }

  #follow(kind, { type, object }) {
    const { name } = object.metadata;
    if (type === 'DELETED') this.#objects.delete(`${kind}/${name}`);
    else this.#objects.set(`${kind}/${name}`, object);
    if (kind === 'ResourceSlice' && type !== 'DELETED') this.#followSlice(object);
    for (const { uid } of kind === 'ResourceClaim' ? object.status.reservedFor : [])
      this.#held.set(uid, [...(this.#held.get(uid) ?? []), ...object.status.allocation.devices.results]);
    if (kind === 'Node') this.#nodeNames.add(name);
    if (kind === 'Node' && (type === 'DELETED' || !object.spec?.unschedulable))
      for (const cordons of [this.foreignCordons, this.#ownCordons]) cordons.delete(name);
    if (kind === 'Node' || kind === 'ResourceSlice') this.repairs?.follow(object.spec?.nodeName ?? name);
    this.upkeep?.follow(kind, object);
    this.#remember();
  }

  #followSlice(slice) {
    const pool = slice.spec.pool.name;
    if (!currentSlicesOf(this.#all('ResourceSlice'), pool).includes(slice)) return;
    for (const { name, taints = [] } of slice.spec.devices) {
      const standing = taints.filter(({ effect }) => effect !== 'NoExecute');
      const keys = standing.map((taint) => taintKey(pool, name, taint));
      for (const key of this.firstSeen.keys())
        if (key.startsWith(`${pool}/${name} `) && !taints.some((taint) => key.includes(` ${taint.key}=`)))
          this.firstSeen.delete(key);
      for (const [i, key] of keys.entries()) {
        // `timeAdded` is in whole seconds, so a taint that comes back within the same one looks as if it never left.
        const { timeAdded } = standing[i];
        const since = Math.min(
          Date.parse(timeAdded),
          this.firstSeen.get(key) ?? this.#spells.get(key + timeAdded) ?? Infinity,
        );
        this.firstSeen.set(key, since);
        this.#spells.set(key + timeAdded, since);
        this.#everSeen.set(key, Math.min(since, this.#everSeen.get(key) ?? Infinity));
      }
    }
  }

  /** Makes a call, and judges what it did. Ports act at once, so nothing else comes in between. */
  witness({ fn, port, method, args, sentAt, invokedAt }, perform) {
    const [first, second] = args;
    if (this.upkeep && port !== 'table') return this.upkeep.witness({ port, method, args }, perform);
    if (port === 'machines') return this.repairs.witnessCall(method, first, perform);
    if (port === 'table') {
      if (method !== 'put' || !/^(control|rollout|upgrade#)/.test(first.pk)) return perform();
      return perform().then((won) => {
        if (won && first.pk === 'control') this.#noteControl(first);
        else if (won && first.pk === 'rollout') this.#noteSlots(first.data, invokedAt);
        else if (won) this.#noteRow(first.data);
        return won;
      });
    }
    if (method === 'list' && fn === 'watch' && first === 'ResourceSlice' && second.limit > 1) {
      // A listing cannot tell a taint that was lifted and added again from one that was only republished.
      for (const [key, at] of this.#everSeen) this.firstSeen.set(key, at);
      this.#remember();
    }
    const isNode = method === 'patch' && first === 'Node';
    if (!isNode && method !== 'deletePod' && method !== 'evictPod') return perform();

    const key = isNode ? `Node/${second.name}` : `Pod/${first.name}`;
    const [before, past, foreign] = [this.#objects.get(key), this.#lately(), this.foreignCordons.has(second?.name)];
    const answer = perform();
    const after = this.#objects.get(key);
    if (isNode && after !== before) this.#judgeNode(before, after, foreign, sentAt);
    if (!isNode && after !== before && !before.metadata.deletionTimestamp) {
      this.run.count(`${fn} ${method}`);
      if (fn === 'evict') this.#judgeEviction(before, method, past);
      else this.#judgeRemoval(before, method, past);
      if (method === 'evictPod') this.work?.judgeEviction(before, past.at(-1).objects);
      this.#judgeRecord(before);
    }
    return answer;
  }

  /** A cordon that Drover has seen lifted is no longer its own when the backup brings it back. */
  restored(foreignCordons) {
    const kept = this.run.cluster.all('Node').flatMap(({ metadata: { name, annotations }, spec }) => {
      const lifted = this.#rows.get(name)?.liftedCordon;
      return lifted && spec?.unschedulable && annotations?.['upgrade.drover/cordon'] === lifted ? name : [];
    });
    this.foreignCordons = new Set([...foreignCordons, ...kept]);
  }

  /** Whether a rollout may have these nodes out. A gang's batch may pass a budget that stuck nodes have not used up. */
  #allows(app, limit, out, inHand = out) {
    const maxNodes = (app === 'driver' && this.history.gangs?.maxNodes) || 0;
    const moving = inHand.filter((node) => !hasStopped(upgradeOf(this.#rows.get(node))));
    return out.length <= Math.max(limit, maxNodes) || (moving.length <= maxNodes && out.length - moving.length < limit);
  }

  #noteControl({ sk, data }) {
    const before = this.#controls.breaker;
    this.#controls = { ...this.#controls, [sk]: data };
    this.#remember();
    if (sk !== 'breaker') return;
    if (data.tripped && !before?.tripped) this.run.count('tripped');
    const { maxNodes, windowSeconds } = this.history.breaker;
    const reset = data.lastReset?.at;
    for (const [uid, at] of Object.entries(data.nodes).filter(([uid, at]) => before?.nodes[uid] !== at)) {
      this.#counted.push({ node: uid.split('.')[0], at, reset });
      const inWindow = this.#counted.filter((each) => each.reset === reset && at - each.at < windowSeconds * 1000);
      if (before?.tripped || inWindow.length > share(maxNodes, this.#nodeNames.size))
        this.run.fail('breaker', `${uid} was let through as number ${inWindow.length}; the limit is ${maxNodes}`);
    }
  }

  /**
   * Other people's cordons count against `maxUnavailable` too, once they are older than a silent watch may be.
   * So do the repairs that began before the count did.
   */
  #noteSlots({ name, slots }, invokedAt) {
    const holders = Object.values(slots).map(({ node }) => node);
    // A node that an earlier name of the rollout had in hand takes no new slot.
    const inHand = (node) => upgradeOf(this.#rows.get(node));
    const grew = holders.some((node) => !this.slotHolders[name]?.includes(node) && !inHand(node));
    this.slotHolders[name] = holders;
    if (!grew || this.upkeep) return;
    if (
      this.history.rollout.window &&
      DRIVERS[name] === 'driver' &&
      this.run.clock.now() + this.run.slack < WINDOW.opensAt
    )
      this.run.fail('window', `a slot of ${name} was taken before its window`);
    const past = this.#lately(LONGEST_SILENCE);
    const down = [...this.foreignCordons].filter((node) =>
      past.every(({ objects }) => objects.get(`Node/${node}`)?.spec?.unschedulable),
    );
    const unavailable = new Set([...holders, ...down, ...(this.repairs?.inRepairSince(invokedAt) ?? [])]);
    const { maxUnavailable } = this.history.rollout;
    if (!this.#allows(DRIVERS[name], share(maxUnavailable, this.#nodeNames.size), [...unavailable], holders))
      this.run.fail(
        'budget',
        `a slot was taken that leaves ${[...unavailable]} unavailable; the budget is ${maxUnavailable}`,
      );
  }

  #noteRow(row) {
    const before = this.#rows.get(row.name);
    this.#rows.set(row.name, row);
    if (hasStopped(row.operation) || hasStopped(before?.operation)) this.#stoppedAt.set(row.name, this.run.clock.now());
    this.repairs?.noteRow(row, before);
    // A repair takes a rollout's cordon over.
    if (repairOf(row)) this.#ownCordons.delete(row.name);

    const was = before?.uid === row.uid ? upgradeOf(before) : undefined;
    if (!was || !['acting', 'checking', 'held'].includes(was.phase.kind)) return;
    const { name } = was.source;
    const { upToDate, off } = row.upgrades[name] ?? {};
    const released = !off && ((upToDate && !before.upgrades[name]?.off) || upgradeOf(row)?.phase.outcome === 'done');
    if (!released || !this.history.rollout?.validated || DRIVERS[name] !== 'driver') return;
    const isValid = (each) => isOf('validator', each) && each.spec.nodeName === row.name && isReady(each);
    if (!this.#lately(LONGEST_STEP).some(({ objects }) => this.#all('Pod', objects).some(isValid)))
      this.run.fail('validation', `${row.name} was released with no ready validator`);
  }

  #entries() {
    const items = this.run.table.dump().filter(({ pk }) => pk.startsWith('history#'));
    return items.flatMap(({ data }) => data).sort((a, b) => a.at - b.at);
  }

  #judgeRecord({ metadata: { uid } }) {
    if (!this.#entries().some(({ type, detail }) => type === 'EvictionStarted' && detail.uid === uid))
      this.run.fail('record', `${uid} was removed before the history said why`);
  }

  #judgeEviction(pod, method, past) {
    const { uid } = pod.metadata;
    const now = this.run.clock.now();
    if (!past.some(({ policy }) => policy.mode === 'enforce') || past.every(({ pauses }) => pauses?.all))
      this.run.fail('switch', `${uid} was removed while Drover was paused or observing`);

    // A rule, a pool and the policy are each read at their own time.
    const due = past.flatMap(({ objects, firstSeen }) => {
      const [slices, rules] = ['ResourceSlice', 'DeviceTaintRule'].map((kind) => this.#all(kind, objects));
      return [...new Set(past.map(({ policy }) => policy))].map(
        ({ eviction }) => deadlinesOf(pod, this.#held.get(uid) ?? [], { slices, rules, firstSeen }, eviction)[method],
      );
    });
    const at = Math.min(...due);
    if (at === Infinity) this.run.fail('cause', `${method} removed ${uid}, which had no cause for that`);
    else if (at > now + this.run.slack) this.run.fail('cause', `${method} removed ${uid} ${at - now} ms early`);

    if (!this.#passedBreaker(pod.spec.nodeName, past))
      this.run.fail('breaker', `${uid} was removed from a node that the breaker had not counted`);
  }

  #passedBreaker(node, past) {
    if (past.some(({ policy }) => policy?.eviction.breaker === 'off')) return true;
    // A node is counted when its attempt begins, and an invocation lasts a minute at most.
    const span = (this.history.breaker.windowSeconds + 60) * 1000;
    return this.#counted.some((each) => each.node === node && this.run.clock.now() - each.at <= span);
  }

  /** Whether the switches let a rollout of this DaemonSet act. */
  #mayAct(app, past) {
    const names = past.flatMap(({ policy }) =>
      policy.rollouts
        .filter(
          ({ name, upgradePolicy }) => policy.mode === 'enforce' && DRIVERS[name] === app && upgradePolicy.autoUpgrade,
        )
        .map(({ name }) => name),
    );
    return names.some((name) => past.some(({ pauses }) => !pauses?.all && !pauses?.rollouts[name]));
  }

  /** The nodes on which a pod's gang has run at the same time as the pod itself. A successor has none of the old ones. */
  #nodesOfGang(pod) {
    const { name, uid } = pod.metadata;
    if (!gangOf(pod)) return new Set();
    const isMember = (each) => gangOf(each) === gangOf(pod);
    const together = this.#past.filter(({ objects }) => objects.get(`Pod/${name}`)?.metadata.uid === uid);
    const members = together.flatMap(({ objects }) => this.#all('Pod', objects).filter(isMember));
    return new Set(members.flatMap(({ metadata, spec }) => (metadata.deletionTimestamp ? [] : spec.nodeName)));
  }

  /**
   * A pod goes for its own node's sake, or for that of another node of its gang. Only work that can wait takes a whole
   * gang: an urgent fault evicts the pods of its own node.
   */
  #judgeRemoval(pod, method, past) {
    const { nodeName } = pod.spec;
    const marked = past.map(({ objects }) => this.repairs?.has(nodeName, objects));
    const ofRepair = marked.some(Boolean) && this.repairs.objectionToRemoval(nodeName, method, past);
    if (marked.some(Boolean) && !ofRepair) return;
    const objection = marked.every(Boolean) ? ofRepair : this.#objectionOn(nodeName, pod, method, past);
    if (!objection) return;
    const takesGang = (node) =>
      this.repairs?.takesGangs(node, past) ||
      (!past.every(({ objects }) => this.repairs?.has(node, objects)) && !this.#objectionOn(node, pod, method, past));
    if (method === 'evictPod' && [...this.#nodesOfGang(pod)].some(takesGang)) this.run.count('evicted with its gang');
    else this.run.fail(objection[0], `${pod.metadata.uid} was removed from ${nodeName}, ${objection[1]}`);
  }

  #objectionOn(nodeName, pod, method, past) {
    const stood = (test) =>
      past.some(({ objects }) =>
        test(
          objects,
          this.#all('Pod', objects).filter(({ spec }) => spec.nodeName === nodeName),
        ),
      );
    const isOutOfDate = (app) => {
      const wanted = past.map(({ objects }) => imageOf(objects.get(`DaemonSet/${app}`).spec.template.spec));
      const isGood = (each) =>
        isOf(app, each) && isReady(each) && wanted.every((image) => image === imageOf(each.spec));
      return stood((_, pods) => !pods.some(isGood));
    };
    const holdsGpu = (each) =>
      each.status.phase === 'Running' && (this.#held.has(each.metadata.uid) || gpusOf(each) > 0);
    // Any rollout may evict, but only its own may restart a driver.
    const apps = ['driver', 'nic'].filter(
      (app) => (method === 'evictPod' || isOf(app, pod)) && this.#mayAct(app, past),
    );
    if (apps.length === 0) return ['switch', 'and no rollout that may do that was on'];
    if (!stood((objects) => objects.get(`Node/${nodeName}`)?.spec?.unschedulable))
      return ['cause', 'which was not cordoned'];
    if (!apps.some(isOutOfDate)) return ['cause', 'whose driver was up to date'];
    if (method === 'deletePod' && !stood((_, pods) => !pods.some(holdsGpu)))
      return ['cause', 'while a pod held a GPU there'];
    return undefined;
  }

  #judgeNode(before, after, foreign, sentAt) {
    const { name } = after.metadata;
    if (foreign && !after.spec?.unschedulable) this.run.fail('cordon', `someone else's cordon on ${name} was lifted`);
    // A patch may be held up on its way for any time, so that it can race with others.
    const past = this.#lately(GRACE + this.run.clock.now() - sentAt);
    this.repairs?.judgePatch(before, after, past);
    // A cordon passes from one operation to the next.
    const heir = after.metadata.annotations?.['upgrade.drover/cordon']?.split(' ')[0];
    if (this.#ownCordons.has(name) && DRIVERS[heir]) this.#ownCordons.set(name, DRIVERS[heir]);
    if (before.spec?.unschedulable || !after.spec?.unschedulable) return;
    this.run.count('cordoned');
    const [owner] = after.metadata.annotations['upgrade.drover/cordon'].split(' ');
    if (this.repairs && owner.startsWith('repair/')) return;
    const app = DRIVERS[owner];
    if (!this.#mayAct(app, past))
      this.run.fail('switch', `${name} was cordoned while the rollout was paused, observing or off`);
    this.#ownCordons.set(name, app);
    // A restored etcd may have put someone else's cordon in the place of Drover's.
    const isMarked = (node) =>
      node === name || this.#objects.get(`Node/${node}`)?.metadata.annotations?.['upgrade.drover/cordon'];
    const cordoned = [...this.#ownCordons.keys()].filter(
      (node) => this.#ownCordons.get(node) === app && isMarked(node),
    );
    const { maxParallelUpgrades, maxUnavailable } = this.history.rollout;
    const most = Math.min(maxParallelUpgrades || Infinity, share(maxUnavailable, this.#nodeNames.size));
    if (!this.#allows(app, most, cordoned))
      this.run.fail('budget', `Drover has cordoned ${cordoned.join(' and ')}; the budget is ${most}`);
  }
}
