import type { WatchEvent, WatchOptions } from '../../../shared/cluster/cluster.ts';
import { ApiError } from '../../../shared/cluster/errors.ts';
import type { ApiKind } from '../../../shared/model/kinds.ts';
import { type Clock, minutes, seconds } from '../../../shared/model/time.ts';
import type { Store } from './store.ts';

const BOOKMARK_INTERVAL = minutes(1);

/** One watch: the changes after a version, with a bookmark each minute and another 2 s before the end. */
export async function* follow(
  { store, clock, bookmarks }: { store: Store; clock: Clock; bookmarks: boolean },
  kind: ApiKind,
  { resourceVersion, timeoutSeconds, signal }: WatchOptions,
): AsyncGenerator<WatchEvent[]> {
  let seen = Number(resourceVersion);
  const missed = store.changesAfter(kind, seen);
  if (!missed) throw new ApiError(410, `too old resource version: ${seen} (${store.version})`);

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
    while (open && bookmarks && clock.now() < lastBookmark) {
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
