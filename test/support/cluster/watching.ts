import type { Store } from '../../../cli/local/cluster/store.ts';
import type { WatchEvent, WatchOptions } from '../../../shared/cluster/cluster.ts';
import type { ApiKind } from '../../../shared/model/kinds.ts';
import { type Clock, minutes, seconds } from '../../../shared/model/time.ts';

const BOOKMARK_INTERVAL = minutes(1);

/** One watch: the changes after a version, with a bookmark each minute and another 2 s before the end. */
export async function* follow(
  { store, clock }: { store: Store; clock: Clock },
  kind: ApiKind,
  { resourceVersion, timeoutSeconds, signal }: WatchOptions,
): AsyncGenerator<WatchEvent[]> {
  let seen = Number(resourceVersion);
  const missed = store.changesAfter(kind, seen);
  seen = Number(missed.at(-1)?.object.metadata.resourceVersion ?? seen);
  let pending = missed;
  let open = true;
  let wake = () => {};
  const send = (event: WatchEvent) => {
    if (!open) return;
    pending.push(event);
    wake();
  };
  const closed = new AbortController();
  const close = () => {
    open = false;
    closed.abort();
    wake();
  };
  const keepTime = async () => {
    const end = clock.now() + seconds(timeoutSeconds);
    const lastBookmark = end - seconds(2);
    while (open && clock.now() < lastBookmark) {
      await clock.sleep(Math.min(BOOKMARK_INTERVAL, lastBookmark - clock.now()), closed.signal);
      if (store.version < seen) continue;
      send({ type: 'BOOKMARK', object: { kind, metadata: { name: '', resourceVersion: String(store.version) } } });
    }
    if (open) await clock.sleep(Math.max(0, end - clock.now()), closed.signal);
    close();
  };

  const unsubscribe = store.subscribe((changed, event) => {
    const version = Number(event.object.metadata.resourceVersion);
    if (changed !== kind || version <= seen) return;
    seen = version;
    send(event);
  });
  signal.addEventListener('abort', close);
  void keepTime();
  try {
    while (!signal.aborted && (open || pending.length > 0)) {
      if (pending.length === 0) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
        continue;
      }
      const batch = pending;
      pending = [];
      yield batch;
    }
  } finally {
    unsubscribe();
    signal.removeEventListener('abort', close);
    close();
  }
}
