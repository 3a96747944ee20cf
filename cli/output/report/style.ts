import { html } from './html.ts';

/** Each device state differs in shape or mark as well as in colour. */
export const STYLE = html`
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1c2330; --soft: #5b6575; --line: #dde1e8;
  --busy: #1b8a5a; --warn: #b86e00; --bad: #cf2e3b; --work: #2567d6; --idle: #c5ccd8; }
@media (prefers-color-scheme: dark) { :root { --page: #12161d; --card: #1b212b; --ink: #e6eaf0; --soft: #9aa5b5; --line: #2e3744;
  --busy: #2fae78; --warn: #e09a2b; --bad: #f0616d; --work: #5b97f7; --idle: #4a5566; } }
* { box-sizing: border-box; }
body { margin: 0 auto; max-width: 1200px; padding: 24px; background: var(--page); color: var(--ink); font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 22px; }
h2 { margin: 26px 0 10px; font-size: 16px; }
h3 { margin: 14px 0 6px; font-size: 13px; color: var(--soft); }
p { margin: 4px 0; }
.soft, small { color: var(--soft); }
.alert { margin-top: 10px; padding: 8px 12px; border-left: 4px solid var(--warn); background: var(--card); }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(140px, 1fr)); gap: 10px; margin-top: 16px; }
.tile, .node, .card, .scroll { background: var(--card); border: 1px solid var(--line); border-radius: 6px; }
.tile { padding: 10px 14px; color: var(--soft); }
.tile b { display: block; font-size: 24px; color: var(--ink); }
.tile.bad b, .overdue { color: var(--bad); }
.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; overflow-wrap: normal; }
th, td { padding: 6px 12px; text-align: left; vertical-align: top; }
th { font-size: 12px; color: var(--soft); }
td { border-top: 1px solid var(--line); }
:is(#faults, #repairs, #evictions) td:not(:last-child) { white-space: nowrap; }
:is(#faults, #repairs, #evictions, #gangs) td:last-child { min-width: 220px; overflow-wrap: anywhere; }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(182px, 1fr)); gap: 8px; }
.node { padding: 7px 10px; border-left: 4px solid var(--tone, var(--line)); content-visibility: auto; contain-intrinsic-size: auto 70px; }
.node b { font-size: 13px; }
.node small { display: block; }
:is(.node, .chip):is(.upgrading, .repairing) { --tone: var(--work); }
:is(.node, .chip):is(.failed, .down, .faulty, .held) { --tone: var(--bad); }
:is(.node, .chip).cordoned { --tone: var(--warn); }
.devices { display: flex; flex-wrap: wrap; gap: 3px; margin: 3px 0; }
.device { display: inline-block; width: 17px; height: 17px; border-radius: 3px; color: #fff; font: 700 12px/17px system-ui, sans-serif; text-align: center; vertical-align: text-bottom; }
.device.free { border: 2px solid var(--idle); }
.device.untracked { background: var(--idle); }
.device.busy { background: var(--busy); }
.device.tainted { background: var(--warn); }
.device.tainted::after { content: "!"; }
.device.evicting { background: var(--bad); }
.device.evicting::after { content: "×"; }
.device.missing { border: 2px dashed var(--bad); color: var(--bad); line-height: 13px; }
.device.missing::after { content: "?"; }
.legend { display: flex; flex-wrap: wrap; gap: 4px 18px; color: var(--soft); }
.card { padding: 10px 14px; margin: 0 0 8px; }
.bar { display: flex; height: 12px; margin: 8px 0; border-radius: 6px; overflow: hidden; background: var(--idle); }
.bar .done { background: var(--busy); }
.bar .upgrading { background: var(--work); }
.bar .failed { background: var(--bad); }
summary { cursor: pointer; }
.more > summary { padding: 4px 12px; color: var(--soft); }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 480px), 1fr)); gap: 10px; align-items: start; margin-top: 8px; }
dl { display: grid; grid-template-columns: auto 1fr; gap: 6px 16px; }
dt { color: var(--soft); }
dt::first-letter { text-transform: uppercase; }
dd { margin: 0; }
.ranking :is(th, td):not(:first-child) { text-align: right; white-space: nowrap; width: 1%; }
:is(.ranking, #gangs) td:first-child { min-width: 180px; overflow-wrap: anywhere; }
.lane { display: grid; grid-template-columns: min(250px, 34%) 1fr; gap: 10px; align-items: center; }
.axis, .columns, .track { position: relative; height: 20px; }
.axis span { position: absolute; padding-left: 3px; border-left: 1px solid var(--idle); font-size: 12px; color: var(--soft); white-space: nowrap; }
@media (max-width: 700px) { .axis span:not(:nth-child(3n + 1)) { display: none; } }
.columns { height: 48px; margin-top: 12px; border-bottom: 1px solid var(--idle); }
.lane:first-child .columns { height: 110px; margin-top: 0; }
.columns div { position: absolute; height: 100%; display: flex; flex-direction: column-reverse; align-items: center; }
.columns div:hover { background: var(--line); }
.columns i { width: 80%; min-width: 1px; min-height: 1px; }
i.fault { background: var(--warn); }
i.rollout { background: var(--work); }
i.held { background: repeating-linear-gradient(135deg, var(--bad) 0 4px, var(--card) 4px 5px); }
i.count { background: var(--soft); }
i.mark { background: var(--ink); clip-path: polygon(0 0, 100% 0, 50% 100%); }
.legend i { display: inline-block; width: 10px; height: 10px; }
.sick { padding: 3px 0; border-top: 1px solid var(--line); }
.sick ul { columns: 340px; margin: 4px 0; padding: 0; list-style: none; }
.sick li { break-inside: avoid; }
.track { background: linear-gradient(var(--line), var(--line)) 0 13px / 100% 2px no-repeat; }
.track i { position: absolute; top: 8px; height: 12px; min-width: 3px; }
.track i.mark { top: 0; width: 8px; height: 7px; margin-left: -3px; }
.chip { display: inline-block; margin: 0 4px 3px 0; padding: 0 6px; border: 1px solid var(--tone, var(--line)); color: var(--tone); border-radius: 4px; font-size: 12px; }
`;
