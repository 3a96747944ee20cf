import { Store } from '../../../cli/local/cluster/store.ts';

/** An etcd that can be compacted, and restored from a backup. */
export class RestorableStore extends Store {
  /** Takes a version of its own, so that every version handed out so far is too old. */
  forget(kinds): void {
    this.version++;
    for (const kind of kinds) Object.assign(this.table(kind), { history: [], forgotten: this.version });
  }

  /** Gives a function that puts the objects and the version back as they are now. Listeners hear of it; no watch does. */
  backUp(): () => void {
    const { version } = this;
    const saved = new Map([...this.tables].map(([kind, { objects }]) => [kind, new Map(objects)]));
    return () => {
      const lost = new Map(this.tables);
      this.tables.clear();
      this.version = version;
      const changes = [...lost].flatMap(([kind, { objects: later }]) => {
        const [table, objects] = [this.table(kind), saved.get(kind) ?? new Map()];
        table.forgotten = version;
        for (const object of objects.values()) this.file(table, object);
        const gone = [...later].filter(([key, { metadata }]) => objects.get(key)?.metadata.uid !== metadata.uid);
        const back = [...objects].filter(([key, object]) => later.get(key) !== object);
        const isSame = (key, { metadata }) => later.get(key)?.metadata.uid === metadata.uid;
        return [
          ...gone.map(([, object]) => [kind, { type: 'DELETED', object }]),
          ...back.map(([key, object]) => [kind, { type: isSame(key, object) ? 'MODIFIED' : 'ADDED', object }]),
        ];
      });
      this.announce(changes);
    };
  }
}
