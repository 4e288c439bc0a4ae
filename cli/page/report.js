"use strict";
// Everything from the record enters the page as a text node, never as markup.
const run = JSON.parse(document.getElementById("record").textContent);
const critical = new Set(run.critical);
const byId = new Map(run.tasks.map((task) => [task.id, task]));
const panel = document.querySelector("aside");
const FOLD_ABOVE = 12;
const ROW_HEIGHT = 96;
const ROWS_AT_ONCE = 200;
const MOST_BARS = 1000;
const SVG_TAGS = new Set(["svg", "g", "rect", "path", "title", "foreignObject"]);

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

const tasksOf = (steps) => [...new Set(steps.flatMap((step) => step.tasks))].map((id) => byId.get(id)).filter(Boolean);
const hasFailed = (task) => task.status === "error" || task.status === "rejected";
const stepOf = new Map(run.rounds.flatMap((round, n) => round.steps.map((step) => [`${n} ${step.name}`, step])));
const titleOf = (task) => stepOf.get(`${task.plan} ${task.step}`)?.title ?? task.step;
const named = (tasks) => `${tasks[0].tool}${tasks.length > 1 ? ` × ${tasks.length.toLocaleString("en")}` : ""}`;

function outcomes(tasks) {
  const words = { error: "failed", rejected: "rejected", pending: "to approve", skipped: "not run" };
  return grouped(tasks.filter((task) => task.status !== "ok"), (task) => task.status)
    .map((same) => `${same.length.toLocaleString("en")} ${words[same[0].status]}`)
    .join(", ");
}

function open(title, ...content) {
  const close = make("button", { class: "close", onclick: () => (panel.hidden = true) }, "Close");
  panel.replaceChildren(make("div", {}, close, make("h2", {}, title), content));
  panel.hidden = false;
  panel.scrollTop = 0;
}

function openTask(task, back) {
  const facts = [task.status, seconds(task.ended - task.started), task.effect ?? "undeclared effect"];
  if (task.tries > 1) facts.push(`${task.tries} tries`);
  if (task.edited) facts.push("edited before approval");
  open(
    `${titleOf(task)}: ${task.tool}`,
    back && make("button", { onclick: back }, "All calls"),
    make("p", { class: "faint" }, facts.join(" · ")),
    make("h3", {}, "Arguments"),
    make("pre", {}, task.args),
    task.status !== "pending" && [make("h3", {}, task.error ? "Error" : "Result"), make("pre", {}, task.error ?? task.result)],
  );
}

// Failures come first, since one among a thousand calls would never be found.
function openCalls(title, tasks, ...lead) {
  if (tasks.length === 1) return openTask(tasks[0]);
  const choice = (task) =>
    make(
      "button",
      { class: `choice ${task.status}`, onclick: () => openTask(task, () => openCalls(title, tasks, ...lead)) },
      clip(`${task.tool} ${task.args.replace(/\s+/g, " ")}`, 90),
    );
  const listed = [...tasks].sort((a, b) => hasFailed(b) - hasFailed(a));
  const heading = [count(tasks.length, "call"), outcomes(tasks)].filter(Boolean).join(", ");
  open(title, lead, tasks.length > 0 && [make("h3", {}, heading), listed.map(choice)]);
}

function openSteps(steps) {
  openCalls(
    steps.length > 1 ? count(steps.length, "step") : steps[0].title,
    tasksOf(steps),
    make("pre", {}, steps.map((step) => step.source).join("\n")),
    steps.slice(0, 5).map((step) => step.error && make("p", { class: "problem" }, step.error)),
  );
}

// A row for each tool of a step. The rows of one step stay together.
function timelineRows() {
  const isMany = grouped(run.tasks, (task) => `${task.plan} ${task.step}`).length > 3 * FOLD_ABOVE;
  const tasks = [...run.tasks].sort((a, b) => a.started - b.started);
  const steps = grouped(tasks, (task) => `${task.plan} ${isMany ? task.tool : task.step}`).map((step) =>
    grouped(step, (task) => task.tool).map((spans) => ({ step: isMany ? "" : titleOf(spans[0]), spans })),
  );
  // An llm() step is drawn as its task.
  for (const call of run.calls) if (call.role !== "llm") steps.push([{ spans: [call] }]);
  return steps.sort((a, b) => a[0].spans[0].started - b[0].spans[0].started).flat();
}

// The lane of each span, such that none overlap, and how many lanes that takes.
function lanesOf(spans, shortest) {
  const ends = [];
  const lanes = spans.map((span) => {
    const free = ends.findIndex((end) => end <= span.started);
    const lane = free < 0 ? ends.length : free;
    ends[lane] = Math.max(span.ended, span.started + shortest);
    return lane;
  });
  return [lanes, ends.length];
}

function openSpan(span) {
  if (span.role) open(span.role, make("pre", {}, JSON.stringify(span, null, 2)));
  else openTask(span);
}

function rowLabel({ step, spans }) {
  if (spans[0].role) return make("div", { class: "label" }, `${spans[0].role} (model)`);
  const title = step ? `${step}: ${named(spans)}` : named(spans);
  const name = make("div", {}, spans.length > 1 ? named(spans) : title);
  const ran = spans.filter((span) => span.tries);
  const times = ran.map((span) => span.ended - span.started).sort((a, b) => a - b);
  const [, most] = lanesOf(ran, 0);
  const pace = ran.length > 1 && `${most > 1 ? `${most} at once` : "one at a time"}, median ${seconds(times[times.length >> 1])}`;
  const notes = spans.length > 1 && [
    [step, pace].map((note) => note && make("div", { class: "faint" }, note)),
    make("div", { class: spans.some(hasFailed) ? "problem" : "faint" }, outcomes(spans)),
  ];
  return make("button", { class: "label", title, onclick: () => openCalls(title, spans) }, name, notes);
}

function timeline() {
  const last = [...run.tasks, ...run.calls].reduce((end, span) => Math.max(end, span.ended), run.seconds) || 1;
  const unit = 10 ** Math.floor(Math.log10(last / 4));
  const tick = unit * [1, 2, 5, 10].find((factor) => last / (unit * factor) <= 7);
  const intervals = Math.ceil(last / tick);
  const total = intervals * tick;
  const percent = (time) => `${(100 * time) / total}%`;
  const track = (height, bars) =>
    make("div", { class: "track", style: `min-height:${height}px;background-size:${percent(tick)} 100%` }, bars);
  const rows = timelineRows().map((row) => {
    const [lanes, laneCount] = lanesOf(row.spans, row.spans.length > FOLD_ABOVE ? 0 : total / 200);
    const pitch = Math.min(18, ROW_HEIGHT / laneCount);
    // Of more bars than could be told apart, an even sample is drawn, and failures are sampled apart.
    const failures = row.spans.filter(hasFailed).length;
    let failuresSeen = 0;
    const bars = row.spans.map((span, position) => {
      const [place, among] = hasFailed(span) ? [failuresSeen++, failures] : [position, row.spans.length];
      if (place % Math.ceil(among / MOST_BARS)) return null;
      const height = Math.max(hasFailed(span) ? 6 : 1, pitch - (pitch > 8 ? 3 : 1));
      return make("button", {
        class: `bar ${span.role ? "model" : span.status}${critical.has(span.id) ? " critical" : ""}`,
        style: `left:${percent(span.started)};width:calc(${percent(span.ended - span.started)} - 1px);` +
          `top:${3 + lanes[position] * pitch}px;height:${height}px`,
        title: `${span.tool ?? span.role}, ${seconds(span.ended - span.started)}`,
        onclick: () => openSpan(span),
      });
    });
    return make("div", { class: "row" }, rowLabel(row), track(pitch * laneCount + 5, bars));
  });
  const ticks = Array.from({ length: intervals + 1 }, (_, n) =>
    make("span", { class: "faint", style: `left:${percent(n * tick)}` }, `${+(n * tick).toPrecision(3)} s`),
  );
  const keys = { model: "model call", ok: "done", error: "failed", skipped: "not run", "ok critical": "critical path" };
  const key = ([kind, name]) => make("span", {}, make("span", { class: `bar key ${kind}` }), name);
  return [
    make("h2", {}, "Timeline"),
    make("p", { class: "faint keys" }, Object.entries(keys).map(key), "Click a bar or a name for arguments and results."),
    make("div", { class: "timeline" }, make("div", { class: "row axis" }, make("div", {}), make("div", { class: "ticks" }, ticks)), rows),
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

// A box's text: the step and its loops, then each tool with its number of calls and what went wrong.
function linesOf(members, tasks, status) {
  const heads = members.length > 1 ? [count(members.length, "step")] : [members[0].title, ...members[0].loops.slice(0, 3)];
  const tools = grouped(tasks, (task) => task.tool).flatMap((same) => [
    { text: named(same), kind: "" },
    { text: outcomes(same), kind: same.some(hasFailed) ? "problem" : "faint" },
  ]);
  const lines = [...heads.map((text) => ({ text, kind: "faint" })), ...tools].filter((line) => line.text);
  return tasks.length ? lines : [...lines, { text: status, kind: "" }];
}

function graph(steps) {
  const [width, across, lineHeight, gap] = [216, 268, 18, 18];
  const columns = columnsOf(steps).map((column, c) =>
    column.map((members) => {
      const tasks = tasksOf(members);
      const status = worst(members.map((step) => step.status)) ?? "ok";
      const lines = linesOf(members, tasks, status);
      const isCritical = tasks.some((task) => critical.has(task.id));
      return { members, status, lines, isCritical, isStack: tasks.length > 1, x: 2 + c * across, height: lines.length * lineHeight + 12 };
    }),
  );
  const heightOf = (column) => column.reduce((sum, box) => sum + box.height + gap, 0);
  const tallest = Math.max(0, ...columns.map(heightOf));
  for (const column of columns) {
    let y = 2 + (tallest - heightOf(column)) / 2;
    for (const box of column) [box.y, y] = [y, y + box.height + gap];
  }
  const boxes = columns.flat();
  const boxOf = new Map(boxes.flatMap((box) => box.members.map((step) => [step.name, box])));
  const edges = boxes.flatMap((to) =>
    [...new Set(to.members.flatMap((step) => step.needs.map((name) => boxOf.get(name))))].filter(Boolean).map((from) => {
      const [x1, y1, x2, y2] = [from.x + width, from.y + from.height / 2, to.x, to.y + to.height / 2];
      const kind = from.isCritical && to.isCritical ? "edge critical" : "edge";
      return make("path", { class: kind, d: `M${x1} ${y1}C${x1 + 30} ${y1} ${x2 - 30} ${y2} ${x2} ${y2}` });
    }),
  );
  const nodes = boxes.map(({ members, status, lines, isCritical, isStack, x, y, height }) =>
    make(
      "g",
      { class: `node ${status}${isCritical && status === "ok" ? " critical" : ""}`, onclick: () => openSteps(members) },
      make("title", {}, lines.map((line) => line.text).join("\n")),
      (isStack ? [8, 4, 0] : [0]).map((shift) => make("rect", { x: x + shift, y: y + shift, width, height, rx: 6 })),
      make(
        "foreignObject",
        { x: x + 10, y: y + 6, width: width - 20, height: height - 10 },
        lines.map(({ text, kind }) => make("div", { class: kind }, text)),
      ),
    ),
  );
  // It shrinks to fit while its text stays legible, and then scrolls.
  const full = Math.max(0, columns.length * across - 40);
  const size = { viewBox: `0 0 ${full} ${tallest}`, style: `width:clamp(${0.7 * full}px, 100%, ${full}px)` };
  return boxes.length > 0 && make("div", { class: "graph" }, make("svg", size, edges, nodes));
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

function openRow(row) {
  const tasks = row.calls.map((id) => byId.get(id)).filter(Boolean);
  const outcome = row.error || row.result;
  const choice = (task) =>
    make("button", { class: `choice ${task.status}`, onclick: () => openTask(task, () => openRow(row)) }, task.tool);
  open(
    `Row ${row.key}: ${row.status}`,
    outcome && [make("h3", {}, row.error ? "Error" : "Result"), make("pre", {}, outcome)],
    make("h3", {}, count(tasks.length, "call")),
    tasks.map(choice),
  );
}

function rowLine(row) {
  const writes = row.writes.slice(0, 3).map((text) => make("div", {}, clip(text, 160)));
  return make(
    "tr",
    { onclick: () => openRow(row) },
    make("td", {}, make("button", { class: "label" }, clip(row.key, 60))),
    make("td", { class: `status ${row.status}` }, row.status),
    make("td", { class: "calls" }, writes, row.writes.length > 3 && `and ${row.writes.length - 3} more`),
    make("td", { class: row.error && row.status !== "skipped" ? "problem" : "" }, clip(row.error || row.result, 200)),
  );
}

// Only a page of the rows that match is in the document, so that 10,000 are as quick as 100.
function rowsTable() {
  const body = make("tbody", {});
  const tally = make("span", { class: "faint" });
  const more = make("button", { onclick: showMore }, "Show more");
  const search = make("input", { type: "search", placeholder: "Search", "aria-label": "Search the rows" });
  const header = make("tr", {}, ["Key", "Status", "Writes", "Result or error"].map((name) => make("th", {}, name)));
  const scroller = make("div", { class: "table" }, make("table", {}, make("thead", {}, header), body));
  const having = (status) => run.rows.filter((row) => status === "all" || row.status === status);
  const statuses = ["all", "done", "failed", "unknown", "skipped", "waiting"].filter((status) => having(status).length);
  const filters = statuses.map((status) =>
    make("button", { class: status, onclick: () => choose(status) }, `${status} ${having(status).length.toLocaleString("en")}`),
  );
  let chosen = "all";
  let matching = [];

  function showMore() {
    body.append(...matching.slice(body.children.length, body.children.length + ROWS_AT_ONCE).map(rowLine));
    more.hidden = body.children.length === matching.length;
    tally.textContent = `${body.children.length.toLocaleString("en")} of ${count(matching.length, "row")} shown. `;
  }

  function choose(status) {
    const wanted = search.value.trim().toLowerCase();
    const textOf = (row) => [row.key, ...row.writes, row.result, row.error].join("\n").toLowerCase();
    chosen = status;
    matching = having(status).filter((row) => !wanted || textOf(row).includes(wanted));
    filters.forEach((button, place) => button.setAttribute("aria-pressed", statuses[place] === status));
    body.replaceChildren();
    scroller.scrollTop = 0;
    showMore();
  }

  search.addEventListener("input", () => choose(chosen));
  choose(chosen);
  return make(
    "section",
    { class: "rows" },
    make("h2", {}, run.job ? `Rows of the job ${run.job}` : "Rows"),
    make("p", { class: "filters" }, filters, search),
    scroller,
    make("p", {}, tally, more),
  );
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
    run.rows.length > 0 && rowsTable(),
    timeline(),
    run.rounds.map(plan),
    table("Tools offered", ["Tool", "Why"], Object.entries(run.why)),
    table("Model calls", callHeader, run.calls.map(callRow)),
  ),
);
document.addEventListener("keydown", (event) => event.key === "Escape" && (panel.hidden = true));
