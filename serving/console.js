// The console. Users' text only ever becomes text nodes.

import { drawGraph } from "./graph.js";

const ARROWS = { FOLLOWED_BY: " ↔ ", NEXT: " → " };
const byId = (id) => document.getElementById(id);
const nameOf = (one) => one.title ?? one.item;
let users = [], shown = null, turn = 0;

function element(name, className, ...children) {
  const made = Object.assign(document.createElement(name), { className });
  made.append(...children.filter(Boolean));
  return made;
}

async function call(path, rows) {
  const key = byId("key").value, headers = { "Content-Type": "application/json" };
  if (key) headers.Authorization = `Bearer ${key}`;
  const response = await fetch(path, rows ? { method: "POST", headers, body: JSON.stringify(rows) } : { headers });
  if (response.status === 401) {
    byId("key-field").hidden = false;
    throw new Error("This server needs its API key.");
  }
  if (!response.ok) throw new Error((await response.json()).detail);
  return response.json();
}

async function reporting(work) {
  try {
    await work();
    byId("problem").hidden = true;
  } catch (error) {
    Object.assign(byId("problem"), { hidden: false, textContent: error.message });
  }
}

async function show(user, before) {
  const mine = ++turn;
  if (!users.length) {
    users = await call("console/users");
    byId("users").replaceChildren(...users.map((id) => new Option(id)));
  }
  user ||= users[0];
  const portrait = await call(`console/user?${new URLSearchParams({ id: user, new_only: byId("new-only").checked })}`);
  if (mine !== turn) return;
  shown = portrait;
  byId("user").value = user;
  history.replaceState(null, "", `?${new URLSearchParams({ user })}`);
  drawFacts(portrait);
  drawGraph(byId("graph"), portrait.centers, choose);
  drawScenes(portrait.recent, portrait.list.context.scene);
  const entries = portrait.list.items.map((one, place) => entry(one, place, before));
  byId("list").replaceChildren(...(entries.length ? entries : [element("li", "hint", "No item is eligible.")]));
}

function choose(item) {
  const { user, context, items } = shown.list, time = shown.ended ? { time: context.time } : {};
  return reporting(async () => {
    await call("events", [{ user, item, action: "click", ...time }]);
    await show(user, items.map((one) => one.item));
  });
}

function drawFacts({ list, ended }) {
  byId("facts").textContent = [
    `${ended ? "at the log's end, " : ""}${list.context.time.slice(0, 16).replace("T", " ")}`,
    `model ${list.model}`,
    list.checkpoint && `checkpoint ${list.checkpoint}`,
    ...Object.entries(list.variant ?? {}).map(([layer, name]) => `${layer}: ${name}`),
    !list.known_user && "new user",
    list.degraded && "degraded",
  ].filter(Boolean).join(" · ");
}

function drawScenes(recent, now) {
  const rows = [...new Set(recent.map((event) => event.scene))].flatMap((scene) => {
    const chips = recent.filter((event) => event.scene === scene).map((event) => {
      const chip = element("li", event.built ? "" : "live", event.action !== "click" && `${event.action}: `, nameOf(event));
      return Object.assign(chip, { title: `${event.action} at ${event.time}` });
    });
    return [element("h3", scene === now ? "now" : "", scene), element("ul", "", ...chips)];
  });
  byId("scenes").replaceChildren(...(rows.length ? rows : [element("span", "hint", "None yet.")]));
}

function entry(one, place, before) {
  const { triggers, history: behind, path, interest } = one.explanation;
  const line = (text) => text && element("span", "", text);
  const others = behind.filter((other) => other.item !== one.item);
  const why = element("span", "why",
    line(triggers.slice(0, 2).map((trigger) => trigger.reason).join("; ")),
    line(others.length && `because of ${others.slice(0, 2).map(nameOf).join(", ")}`),
    line(path.length > 1 && path.map((step) => (ARROWS[step.edge] ?? "") + nameOf(step)).join("")));
  const share = element("span", "share");
  if (interest) {
    const percent = `${Math.round(100 * interest.long_term)}%`, bar = element("span", "bar");
    bar.style.setProperty("--at", percent);
    share.append(bar, line(`${percent} long-term`));
  }
  const button = element("button", "",
    element("span", "place", `${place + 1}`),
    element("span", "title", nameOf(one), before && movement(before.indexOf(one.item), place)),
    element("span", "score", one.score.toFixed(3)), why, share);
  button.dataset.item = one.item;
  button.addEventListener("click", () => choose(one.item));
  return element("li", "", button);
}

function movement(from, to) {
  if (from < 0) return element("span", "move up", "new");
  return from !== to && element("span", from > to ? "move up" : "move", `${from > to ? "▲" : "▼"} ${Math.abs(from - to)}`);
}

const showTyped = () => reporting(() => show(byId("user").value.trim()));
byId("pick").addEventListener("submit", (event) => {
  event.preventDefault();
  showTyped();
});
byId("new-only").addEventListener("change", showTyped);
byId("another").addEventListener("click", () =>
  reporting(() => show(users[(users.indexOf(byId("user").value) + 1) % users.length])));
reporting(() => show(new URLSearchParams(location.search).get("user")));
