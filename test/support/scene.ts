import { storedScene } from '../../cli/insight/load-scene.ts';
import { loadViewAround, loadWholeView } from '../../shared/controllers/load-view.ts';
import { loadMemory } from '../../shared/controllers/repair/memory.ts';

/** What `why` and `report` would see of a `world`'s table. */
export async function sceneOf({ table, clock }, focus) {
  const view = await (focus ? loadViewAround(table, focus) : loadWholeView(table));
  const [node] = focus?.node ? view.snapshot.Node : [];
  const machine = node && (await loadMemory(table, node, view.controls.policy)).machine;
  return { ...(await storedScene(table, view, 'test', clock.now())), machine };
}
