"use strict";
// Everything from the record enters the page as a text node, never as markup.
const run = JSON.parse(document.getElementById("record").textContent);
const critical = new Set(run.critical);
const byId = new Map(run.tasks.map((task) => [task.id, task]));
const panel = document.querySelector("aside");
const FOLD_ABOVE = 12;
const SVG_TAGS = new Set(["svg", "g", "rect", "path", "text"]);

function make(tag, attributes, ...children) {
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") element.addEventListener("click", value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const seconds = (s) => (s < 1 ? `${Math.round(s * 1000)} ms` : `${s.toFixed(2)} s`);
const dollars = (cost) => (cost === null ? "unknown" : `$${cost ? cost.toFixed(4) : 0}`);
const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
const worst = (statuses) => ["error", "rejected", "pending", "waiting", "skipped"].find((s) => statuses.includes(s));

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return [...groups.values()];
}

function open(title, ...content) {
  const close = make("button", { class: "close", onclick: () => (panel.hidden = true) }, "Close");
  panel.replaceChildren(make("div", {}, close, make("h2", {}, title), content));
  panel.hidden = false;
}

function openTask(task) {
  const facts = [task.status, seconds(task.ended - task.started), task.effect ?? "undeclared effect"];
  if (task.tries > 1) facts.push(`${task.tries} tries`);
  if (task.edited) facts.push("edited before approval");
  open(
    `${task.step}: ${task.tool}`,
    make("p", { class: "faint" }, facts.join(" · ")),
    make("h3", {}, "Arguments"),
    make("pre", {}, task.args),
    task.status !== "pending" && [make("h3", {}, task.error ? "Error" : "Result"), make("pre", {}, task.error ?? task.result)],
  );
}

function openSteps(steps) {
  const tasks = steps.flatMap((step) => step.tasks.map((id) => byId.get(id))).filter(Boolean);
  if (tasks.length === 1) return openTask(tasks[0]);
  const choice = (task) =>
    make("button", { class: `choice ${task.status}`, onclick: () => openTask(task) }, clip(`${task.tool} ${task.args}`, 90));
  open(
    steps.length > 1 ? count(steps.length, "step") : steps[0].name,
    make("pre", {}, steps.map((step) => step.source).join("\n")),
    steps.slice(0, 5).map((step) => step.error && make("p", { class: "problem" }, step.error)),
    tasks.length > 0 && [make("h3", {}, count(tasks.length, "call")), tasks.map(choice)],
  );
}

function timelineRows() {
  const isMany = grouped(run.tasks, (task) => `${task.plan} ${task.step}`).length > 3 * FOLD_ABOVE;
  const rows = grouped(run.tasks, (task) => `${task.plan} ${isMany ? "" : task.step} ${task.tool}`).map((tasks) => ({
    label: `${isMany ? "" : `${tasks[0].step}: `}${tasks[0].tool}${tasks.length > 1 ? ` × ${tasks.length}` : ""}`,
    spans: tasks,
  }));
  // An llm() step is drawn as its task.
  for (const call of run.calls) if (call.role !== "llm") rows.push({ label: `${call.role} (model)`, spans: [call] });
  for (const row of rows) row.spans.sort((a, b) => a.started - b.started);
  return rows.sort((a, b) => a.spans[0].started - b.spans[0].started);
}

function timeline() {
  const total = [...run.tasks, ...run.calls].reduce((end, span) => Math.max(end, span.ended), run.seconds) || 1;
  const unit = 10 ** Math.floor(Math.log10(total / 4));
  const tick = unit * [1, 2, 5].find((factor) => total / (unit * factor) <= 9);
  const percent = (time) => `${(100 * time) / total}%`;
  const track = (height, bars) =>
    make("div", { class: "track", style: `height:${height}px;background-size:${percent(tick)} 100%` }, bars);
  const rows = timelineRows().map(({ label, spans }) => {
    const laneEnds = [];
    const lanes = spans.map((span) => {
      const free = laneEnds.findIndex((end) => end <= span.started);
      laneEnds[free < 0 ? laneEnds.length : free] = Math.max(span.ended, span.started + total / 200);
      return free < 0 ? laneEnds.length - 1 : free;
    });
    const pitch = Math.min(18, 192 / laneEnds.length);
    const bars = spans.map((span, position) =>
      make("button", {
        class: `bar ${span.role ? "model" : span.status}${critical.has(span.id) ? " critical" : ""}`,
        style: `left:${percent(span.started)};width:${percent(span.ended - span.started)};` +
          `top:${lanes[position] * pitch}px;height:${Math.max(1, pitch - (pitch > 6 ? 3 : 1))}px`,
        title: `${span.tool ?? span.role}, ${seconds(span.ended - span.started)}`,
        onclick: () => (span.role ? open(span.role, make("pre", {}, JSON.stringify(span, null, 2))) : openTask(span)),
      }),
    );
    return make("div", { class: "row" }, make("div", { class: "label", title: label }, label), track(pitch * laneEnds.length, bars));
  });
  const ticks = Array.from({ length: Math.floor(total / tick) + 1 }, (_, n) =>
    make("span", { class: "faint", style: `left:${percent(n * tick)}` }, `${+(n * tick).toPrecision(3)} s`),
  );
  const keys = { model: "model call", ok: "done", error: "failed", skipped: "not run", "ok critical": "critical path" };
  return [
    make("h2", {}, "Timeline"),
    make("p", { class: "faint" }, Object.entries(keys).map(([kind, name]) => [make("span", { class: `bar key ${kind}` }), name]),
      ". Click a bar for its arguments and result."),
    make("div", { class: "timeline" }, make("div", { class: "row axis" }, make("div", {}), track(18, ticks)), rows),
  ];
}

// Steps in columns by depth. In a crowded column, steps that call the same tools share one box.
function columnsOf(steps) {
  const depth = new Map();
  const makesCalls = (step) => step.tasks.length || step.kind !== "value" || step.status === "error";
  const shown = steps.filter(makesCalls);
  for (const step of shown) depth.set(step.name, step.needs.reduce((d, name) => Math.max(d, (depth.get(name) ?? -1) + 1), 0));
  return grouped(shown, (step) => depth.get(step.name)).map((column) =>
    grouped(column, (step) => (column.length > FOLD_ABOVE ? Object.keys(step.tools).join() : step.name)),
  );
}

function graph(steps) {
  const [width, height, across, down] = [190, 44, 250, 56];
  const columns = columnsOf(steps);
  const tallest = Math.max(0, ...columns.map((column) => column.length));
  const boxes = columns.flatMap((column, c) =>
    column.map((members, r) => {
      const tasks = members.flatMap((step) => step.tasks.map((id) => byId.get(id))).filter(Boolean);
      const y = 2 + (r + (tallest - column.length) / 2) * down;
      return { members, tasks, x: 2 + c * across, y, isCritical: tasks.some((task) => critical.has(task.id)) };
    }),
  );
  const boxOf = new Map(boxes.flatMap((box) => box.members.map((step) => [step.name, box])));
  const edges = boxes.flatMap((to) =>
    [...new Set(to.members.flatMap((step) => step.needs.map((name) => boxOf.get(name))))].filter(Boolean).map((from) => {
      const [x1, y1, x2, y2] = [from.x + width, from.y + height / 2, to.x, to.y + height / 2];
      const kind = from.isCritical && to.isCritical ? "edge critical" : "edge";
      return make("path", { class: kind, d: `M${x1} ${y1}C${x1 + 30} ${y1} ${x2 - 30} ${y2} ${x2} ${y2}` });
    }),
  );
  const nodes = boxes.map(({ members, tasks, x, y, isCritical }) => {
    const tools = [...new Set(tasks.map((task) => task.tool))].join(", ");
    const status = worst(members.map((step) => step.status)) ?? "ok";
    const name = members.length > 1 ? count(members.length, "step") : members[0].name;
    return make(
      "g",
      { class: `node ${status}${isCritical && status === "ok" ? " critical" : ""}`, onclick: () => openSteps(members) },
      make("rect", { x, y, width, height, rx: 6 }),
      make("text", { x: x + 10, y: y + 18 }, clip(tools || name, 24)),
      make("text", { x: x + 10, y: y + 35, class: "faint" }, tools ? `${clip(name, 12)} · ${count(tasks.length, "call")}` : status),
    );
  });
  return make("div", { class: "graph" }, make("svg", { width: columns.length * across, height: tallest * down }, edges, nodes));
}

function plan(round, number) {
  const origins = { repair: "a repair", replan: "a replan", saved: "from a file", cache: "from the plan cache" };
  const title = `Plan${run.rounds.length > 1 ? ` ${number + 1}` : ""}`;
  return [
    make("h2", {}, origins[round.origin] ? `${title}, ${origins[round.origin]}` : title),
    round.reason && make("p", { class: "faint" }, `Why: ${round.reason}`),
    graph(round.steps),
    make("pre", {}, run.plans[number].trim()),
    round.errors.map((error) => make("p", { class: "problem" }, error)),
  ];
}

function table(title, header, rows) {
  const line = (tag, cells) => make("tr", {}, cells.map((cell) => make(tag, {}, cell.toLocaleString("en"))));
  const body = make("table", {}, line("th", header), rows.map((row) => line("td", row)));
  return rows.length > 0 && [make("h2", {}, title), make("div", { class: "table" }, body)];
}

const { usage } = run;
const tokens = `${usage.estimated ? "about " : ""}${count(usage.input_tokens + usage.output_tokens, "token")}`;
const facts = [run.status, seconds(run.seconds), count(usage.model_calls, "model call"), count(run.tasks.length, "task")];
const callHeader = ["Role", "Model", "Tokens in", "Cached", "Cache writes", "Tokens out", "Cost", "Time", "Note"];
const callRow = (call) => [
  call.role, call.model, call.input_tokens, call.cached_tokens, call.cache_write_tokens ?? 0, call.output_tokens,
  dollars(call.cost), seconds(call.ended - call.started), call.error ?? (call.estimated ? "estimated" : ""),
];
document.querySelector("main").append(
  make(
    "div",
    {},
    make("h1", {}, run.request || "A plan from a file"),
    run.answer && make("p", { class: "answer" }, run.answer),
    run.error && make("p", { class: "problem" }, run.error),
    make("p", { class: "faint" }, [...facts, tokens, `cost ${dollars(usage.cost)}`, run.strategy].join(" · ")),
    timeline(),
    run.rounds.map(plan),
    table("Tools offered", ["Tool", "Why"], Object.entries(run.why)),
    table("Model calls", callHeader, run.calls.map(callRow)),
  ),
);
document.addEventListener("keydown", (event) => event.key === "Escape" && (panel.hidden = true));
