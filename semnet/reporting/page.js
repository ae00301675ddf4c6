// Step through the recorded episodes, and switch the theme. Data reaches the page only as textContent.
"use strict";

const byId = (id) => document.getElementById(id);
const { rows, matches, room } = JSON.parse(byId("data").textContent);
const [match, episode, slider] = ["match", "episode", "stage"].map(byId);
const MOST_LINES = 8;
const oneShot = matches.every(({ episodes }) => episodes.every(({ length }) => length === 1));
let timer = null;
let stages = [];

function add(parent, name, attributes = {}, text = "") {
  const space = name === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const child = parent.appendChild(document.createElementNS(space, name));
  for (const [key, value] of Object.entries(attributes)) child.setAttribute(key, value);
  child.textContent = text;
  return child;
}

function setTheme(dark) {
  document.documentElement.style.colorScheme = dark ? "dark" : "light";
  byId("theme").setAttribute("aria-pressed", dark);
}

// A number makes one line, a vector of numbers several, and labels a line of their positions in order.
function lines(texts) {
  const parsed = texts.map((text) => text.replace(/^\[|(, …)?\]$/g, "").split(", ").map(Number));
  const numeric = parsed.every((row, at) => row.every(Number.isFinite) || texts[at] === "None");
  if (numeric) return parsed.at(-1).slice(0, MOST_LINES).map((_, part) => parsed.map((row) => row[part]));
  const labels = [...new Set(texts)].sort();
  return [texts.map((text) => labels.indexOf(text))];
}

function drawTimeline(row, column) {
  const series = lines(stages.map((stage) => stage[column]));
  const known = series.flat().filter(Number.isFinite);
  const low = Math.min(...known);
  const span = Math.max(...known) - low;
  row.chart.replaceChildren();
  row.chart.setAttribute("viewBox", `0 -2 ${stages.length} 24`);
  row.cursor = add(row.chart, "path", { class: "cursor" });
  series.forEach((values, part) => {
    const height = (value) => (span ? 20 - (20 * (value - low)) / span : 10);
    const steps = values.map((value, at) => (Number.isFinite(value) ? `${at},${height(value)} ${at + 1},${height(value)}` : ""));
    add(row.chart, "polyline", { points: steps.join(" "), class: `c${part}` });
  });
}

// Break the text at spaces over a node's lines, and cut what the last cannot hold.
function fill(blanks, text) {
  let rest = [...text];
  for (const blank of blanks) {
    const cut = rest.length > room && blank === blanks.at(-1);
    const end = rest.length > room && !cut ? rest.lastIndexOf(" ", room) + 1 || room : room - cut;
    blank.textContent = rest.slice(0, end).join("") + (cut ? "…" : "");
    rest = rest.slice(end);
  }
}

function show(wanted) {
  const at = Math.max(0, Math.min(wanted, stages.length - 1));
  const { length } = matches[match.selectedIndex].episodes[episode.selectedIndex];
  slider.value = at;
  const cut = length > stages.length ? ` (${length} were played)` : "";
  byId("position").textContent = `stage ${at} of 0–${stages.length - 1}${cut}`;
  rows.forEach((row, column) => {
    const text = stages[at][column];
    if (row.id) {
      const node = byId(row.id);
      fill([...node.querySelectorAll(".value")], text);
      node.querySelector("title").textContent = `${row.name} = ${text}`;
      node.classList.toggle("changed", at > 0 && text !== stages[at - 1][column]);
    }
    row.value.textContent = text;
    row.cursor.setAttribute("d", `M${at + 0.5},-2v24`);
  });
  if (at === stages.length - 1) pause();
}

function chooseEpisode() {
  const at = slider.valueAsNumber;
  ({ stages } = matches[match.selectedIndex].episodes[episode.selectedIndex]);
  slider.max = stages.length - 1;
  rows.forEach(drawTimeline);
  show(at);
}

function chooseMatch() {
  const { episodes } = matches[match.selectedIndex];
  const kept = Math.min(Math.max(episode.selectedIndex, 0), episodes.length - 1);
  episode.replaceChildren(...episodes.map((_, number) => new Option(number)));
  episode.selectedIndex = kept;
  chooseEpisode();
}

function step(by) {
  if (!oneShot) return show(slider.valueAsNumber + by);
  episode.selectedIndex = (episode.selectedIndex + by + episode.length) % episode.length;
  chooseEpisode();
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("run").textContent = "Play";
  byId("position").removeAttribute("aria-live");
}

function toggle() {
  if (timer !== null || stages.length === 1) return pause();
  if (slider.valueAsNumber === stages.length - 1) show(0);
  timer = setInterval(step, 400, 1);
  byId("run").textContent = "Pause";
  byId("position").setAttribute("aria-live", "off");
}

function press(event) {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target.matches("select, .scroll")) return;
  const { target } = event;
  // A focused diagram that overflows needs the arrows for scrolling.
  if (target.id === "net" && target.scrollWidth > target.clientWidth && event.key.startsWith("Arrow")) return;
  const keys = { ArrowLeft: () => step(-1), ArrowRight: () => step(1), p: toggle, P: toggle };
  if (target.closest("#play")) Object.assign(keys, { Home: () => show(0), End: () => show(Infinity) });
  if (Object.hasOwn(keys, event.key)) {
    event.preventDefault();
    keys[event.key]();
  }
}

function light(id, on) {
  for (const arrow of document.querySelectorAll(`[data-ends~="${id}"]`)) arrow.classList.toggle("lit", on);
}

function startPlayer() {
  for (const row of rows) {
    const item = add(byId("rows"), "li", { class: row.total ? "total" : "" });
    item.hidden = Boolean(row.past);
    add(item, "span", {}, row.name);
    row.value = add(item, "b");
    row.chart = add(item, "svg", { preserveAspectRatio: "none", "aria-hidden": true });
    row.chart.onclick = (event) => {
      const { left, width } = row.chart.getBoundingClientRect();
      show(Math.floor(((event.clientX - left) / width) * stages.length));
    };
    if (row.id) {
      byId(row.id).onpointerenter = () => light(row.id, true);
      byId(row.id).onpointerleave = () => light(row.id, false);
    }
  }
  match.replaceChildren(...matches.map(({ title }) => new Option(title)));
  match.selectedIndex = matches.length - 1;
  match.onchange = chooseMatch;
  episode.onchange = chooseEpisode;
  slider.oninput = () => step(0);
  byId("back").onclick = () => step(-1);
  byId("next").onclick = () => step(1);
  byId("run").onclick = toggle;
  document.addEventListener("keydown", press);
  byId("controls").hidden = byId("timelines").hidden = false;
  byId("play").classList.toggle("one-shot", oneShot);
  chooseMatch();
}

const system = matchMedia("(prefers-color-scheme: dark)");
system.onchange = () => setTheme(system.matches);
setTheme(system.matches);
byId("theme").onclick = () => setTheme(byId("theme").getAttribute("aria-pressed") !== "true");
if (matches.length) startPlayer();
