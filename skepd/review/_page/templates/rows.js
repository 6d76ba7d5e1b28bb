/* The list of rows: its filters, its buttons and its keys. */

const PAGE_SIZE = 50;
const MOST_BUTTONS = 10;
const CONTROLS = ["show", "given", "suggested", "group", "sort", "search"];

const byId = (id) => document.getElementById(id);
const settings = JSON.parse(byId("settings").textContent);
const hasButtons = settings.classes.length <= MOST_BUTTONS;
const cards = [...byId("rows").children];
const cardOf = new Map(cards.map((card) => [card.dataset.key, card]));
const controls = CONTROLS.map(byId).filter(Boolean);
const collator = new Intl.Collator(undefined, { numeric: true });
const classes = [...settings.classes].sort(collator.compare);
const digitOf = hasButtons ? assignDigits(classes) : new Map();
const answers = new Answers(settings, [...cardOf.keys()], () => (byId("unsaved").hidden = false));
const answerOf = (card) => answers.get(card.dataset.key);
const count = (number) => number.toLocaleString("en");

let listed = [];
let nShown = 0;
let current = null;
let isDownloaded = true;

const SHOWS = {
  all: () => true,
  batch: (card) => card.dataset.turn !== "0",
  flagged: (card) => card.dataset.flagged === "1",
  open: (card) => answerOf(card) === null,
  answered: (card) => answerOf(card) !== null,
};
const ORDERS = {
  doubt: (a, b) => a.quality - b.quality,
  trust: (a, b) => b.quality - a.quality,
  // The batch comes shuffled, and keys are digests, so their order is as good as random.
  mixed: (a, b) => (+a.turn || 1e9) - (+b.turn || 1e9) || (a.key < b.key ? -1 : 1),
  id: (a, b) => collator.compare(a.id, b.id),
  given: (a, b) => collator.compare(a.given, b.given),
};

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A class that is itself a digit gets that key, or pressing 1 could answer 0. */
function assignDigits(names) {
  const free = [..."1234567890"].filter((digit) => !names.includes(digit));
  return new Map(names.map((name) => [name, /^\d$/.test(name) ? name : free.shift()]));
}

function plain(text) {
  return text.normalize("NFKC").toLowerCase().trim();
}

function matches(card) {
  const isChosen = (id) => !byId(id)?.value || card.dataset[id] === byId(id).value;
  const query = plain(byId("search").value);
  return (
    SHOWS[byId("show").value](card) &&
    ["given", "suggested", "group"].every(isChosen) &&
    (!query || plain(card.firstElementChild.textContent).includes(query))
  );
}

function list() {
  const order = ORDERS[byId("sort").value];
  listed = cards.filter(matches).sort((a, b) => order(a.dataset, b.dataset));
  byId("rows").replaceChildren();
  nShown = 0;
  showUpTo(PAGE_SIZE);
  select(listed.find(SHOWS.open) ?? listed[0] ?? null);
}

function showUpTo(number) {
  for (const card of listed.slice(nShown, number)) {
    if (!card.querySelector(".choices")) card.append(choices(card));
    byId("rows").append(card);
    nShown += 1;
  }
  byId("more").hidden = nShown === listed.length;
  byId("listed").textContent = listed.length
    ? `Showing ${count(nShown)} of ${count(listed.length)}`
    : "No row matches these filters.";
  paint();
}

function choices(card) {
  const { given, offered } = card.dataset;
  const button = (answer, key, text = answer, className = "") =>
    element(
      "button",
      { type: "button", value: answer, className, onclick: () => toggle(card, answer) },
      element("kbd", { ariaHidden: "true", hidden: !key || key === text }, key),
      element("bdi", {}, text),
    );
  const box = element("div", { className: "choices", role: "group", ariaLabel: "True class" });
  if (hasButtons) {
    box.append(...classes.map((name) => button(name, digitOf.get(name))));
  } else {
    box.append(button(given, "Y"));
    if (offered) box.append(button(offered, "", offered, "hint"));
    box.append(classField(card));
  }
  box.append(button(settings.notSure, "?", "Not sure", "unsure"));
  box.append(element("span", { className: "state" }));
  return box;
}

function classField(card) {
  const field = element("input", { placeholder: "Another class", ariaLabel: "Another class" });
  field.setAttribute("list", "classes");
  field.oninput = () => field.setCustomValidity("");
  field.onchange = () => {
    const name =
      classes.find((each) => each === field.value) ??
      classes.find((each) => plain(each) === plain(field.value));
    if (name === undefined) {
      field.setCustomValidity(field.value && "Choose a class from the list.");
      field.reportValidity();
    } else {
      field.value = "";
      answer(card, name);
      if (document.activeElement === field) move(1);
    }
  };
  return field;
}

function stateOf(card) {
  const chosen = answerOf(card);
  if (chosen === null) return "";
  if (chosen === settings.notSure) return "Not sure";
  return chosen === card.dataset.given ? "Label confirmed" : `Corrected to ${chosen}`;
}

function paint() {
  for (const card of listed.slice(0, nShown)) {
    card.classList.toggle("answered", answerOf(card) !== null);
    card.querySelector(".state").textContent = stateOf(card);
    for (const button of card.querySelectorAll("button")) {
      button.setAttribute("aria-pressed", button.value === answerOf(card));
    }
  }
  const scope = byId("show").value === "batch" ? cards.filter(SHOWS.batch) : cards;
  const nDone = scope.filter(SHOWS.answered).length;
  byId("progress-text").textContent = `${count(nDone)} of ${count(scope.length)} answered`;
  Object.assign(byId("progress"), { max: scope.length || 1, value: nDone });
  byId("undo").disabled = !answers.history.length;
  byId("download").disabled = byId("clear").disabled = !answers.byKey.size;
}

function select(card) {
  current?.classList.remove("current");
  current = card;
  current?.classList.add("current");
}

function goTo(card) {
  if (!card) return;
  const at = listed.indexOf(card);
  if (at >= nShown) showUpTo(at + PAGE_SIZE);
  select(card);
  card.focus({ preventScroll: true });
  card.scrollIntoView({ block: card.offsetHeight < innerHeight - 200 ? "center" : "start" });
}

function move(step) {
  goTo(listed[listed.indexOf(current) + step] ?? current);
}

function isInView(card) {
  const { top, bottom } = card.getBoundingClientRect();
  return card.isConnected && top < innerHeight - 80 && bottom > 120;
}

function answer(card, name) {
  answers.set([card.dataset.key], name);
  isDownloaded = false;
  select(card);
  paint();
}

function toggle(card, name) {
  answer(card, answerOf(card) === name ? null : name);
}

function answerByKey(name) {
  if (!current || name === undefined) return;
  // A row that is off the screen is shown first, so that nobody answers what they cannot see.
  if (!isInView(current)) return goTo(current);
  answer(current, name);
  move(1);
}

function undo() {
  const card = cardOf.get(answers.undo());
  paint();
  if (listed.includes(card)) goTo(card);
}

function download() {
  const csv = answers.toCsv((key) => JSON.parse(cardOf.get(key).dataset.cells));
  const href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  element("a", { href, download: "answers.csv" }).click();
  isDownloaded = true;
}

/** The order and some filters would give the suggestion away too. */
function hideSuggestions() {
  const isHidden = byId("hide").checked;
  document.body.classList.toggle("blind", isHidden);
  for (const option of document.querySelectorAll(".leads")) option.disabled = isHidden;
  if (!isHidden) return;
  byId("suggested").value = "";
  if (byId("show").value === "flagged") byId("show").value = "all";
  if (byId("sort").value === "trust") byId("sort").value = "mixed";
}

function saveView() {
  const view = Object.fromEntries(controls.map((control) => [control.id, control.value]));
  answers.remember("view", { ...view, hide: byId("hide").checked });
}

function restoreView() {
  const view = answers.recall("view") ?? {};
  for (const control of controls.filter(({ id }) => id in view)) {
    control.value = view[control.id];
    if (control.selectedIndex === -1) control.selectedIndex = 0;
  }
  byId("hide").checked = Boolean(view.hide);
  hideSuggestions();
}

function changeView() {
  saveView();
  list();
}

function onKey(event) {
  if (event.target.matches("input:not([type=checkbox]), select") || event.altKey) return;
  const key = event.key.toLowerCase();
  const moves = { j: () => move(1), k: () => move(-1) };
  const actions = {
    ...moves,
    u: undo,
    h: () => byId("hide").click(),
    y: () => answerByKey(current?.dataset.given),
    "?": () => answerByKey(settings.notSure),
  };
  let action = actions[key];
  if (event.ctrlKey || event.metaKey) action = key === "z" && !event.shiftKey ? undo : null;
  else if (/^\d$/.test(key)) action = () => answerByKey(classes.find((name) => digitOf.get(name) === key));
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || key in moves) action();
}

function start() {
  for (const id of ["given", "suggested", "group"].filter(byId)) {
    const values = [...new Set(cards.map((card) => card.dataset[id]))].filter(Boolean);
    byId(id).append(...values.sort(collator.compare).map((value) => new Option(value, value)));
  }
  if (!hasButtons) byId("classes").append(...classes.map((name) => new Option("", name)));
  byId("digits").hidden = !hasButtons;
  for (const control of controls) control.oninput = changeView;
  byId("hide").onchange = () => {
    const view = () => controls.map((control) => control.value).join();
    const before = view();
    hideSuggestions();
    if (view() === before) saveView();
    else changeView();
  };
  byId("start")?.addEventListener("click", () => {
    for (const control of controls) control.value = { show: "batch", sort: "mixed" }[control.id] ?? "";
    changeView();
    goTo(current);
  });
  byId("rows").onpointerdown = byId("rows").onkeyup = (event) => {
    const card = event.target.closest(".row");
    if (card) select(card);
  };
  byId("more").onclick = () => showUpTo(nShown + PAGE_SIZE);
  byId("undo").onclick = undo;
  byId("download").onclick = download;
  byId("clear").onclick = () => {
    if (!confirm("Clear every answer on this page?")) return;
    answers.set([...answers.byKey.keys()], null);
    paint();
  };
  addEventListener("keydown", onKey);
  addEventListener("storage", () => {
    answers.load();
    paint();
  });
  addEventListener("beforeunload", (event) => {
    if (!byId("unsaved").hidden && !isDownloaded) event.preventDefault();
  });
  restoreView();
  list();
  document.documentElement.classList.remove("loading");
}

start();
