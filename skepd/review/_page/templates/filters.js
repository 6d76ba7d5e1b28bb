/* The controls that choose and order the rows. */

const BY_VALUE = ["given", "suggested", "cause", "group", "annotator"].filter(byId);
const controls = ["show", "from", "to", ...BY_VALUE, "sort", "search"].map(byId);
const SUSPECTS = cards.some(({ dataset }) => dataset.flagged === "1") ? "flagged" : "all";
const FIRST_VIEW = nBatch ? { show: "batch", sort: "mixed" } : { show: SUSPECTS, sort: "doubt" };

const SHOWS = {
  all: () => true,
  batch: (card) => card.dataset.turn !== "0",
  flagged: (card) => card.dataset.flagged === "1",
  unlabelled: (card) => card.dataset.given === "",
  open: isOpen,
  answered: isAnswered,
};
const ORDERS = {
  // The batch comes shuffled, and marks are digests, so their order is as good as random.
  mixed: (a, b) => (+a.turn || 1e9) - (+b.turn || 1e9) || (a.mark < b.mark ? -1 : 1),
  doubt: (a, b) => a.quality - b.quality,
  trust: (a, b) => !a.given - !b.given || b.quality - a.quality,
  id: (a, b) => collator.compare(a.id, b.id),
  given: (a, b) => settings.scale ? a.given - b.given : collator.compare(a.given, b.given),
};

const isBlind = () => byId("hide").checked;
const isSplit = () => Boolean(byId("from").value || byId("to").value);
const isNarrowed = () => [...BY_VALUE, "search"].some((id) => byId(id).value);
const partOfBatch = () => [Math.max(+byId("from").value, 1), +byId("to").value || nBatch];
const view = () => Object.fromEntries(controls.map(({ id, value }) => [id, value]));

/** The rows that pass the filters, in order, whether or not they are answered. */
function chosenRows() {
  const { show, sort, search, ...wanted } = view();
  const [query, [from, to], hasPart] = [plain(search), partOfBatch(), isSplit()];
  const matches = (card) =>
    (["open", "answered"].includes(show) || SHOWS[show](card)) &&
    (!hasPart || (from <= card.dataset.turn && card.dataset.turn <= to)) &&
    BY_VALUE.every((id) => !wanted[id] || card.dataset[id] === wanted[id]) &&
    (!query || plain(card.querySelector(".exhibit").textContent).includes(query));
  const order = (a, b) => ORDERS[sort](a, b) || ORDERS.mixed(a, b);
  return cards.filter(matches).sort((a, b) => order(a.dataset, b.dataset));
}

/** Sets every control, to the first view's value where none is given. */
function setView(values) {
  for (const control of controls) {
    const value = String(values[control.id] ?? FIRST_VIEW[control.id] ?? "");
    control.value = value;
    if (control.selectedIndex !== -1) continue;
    // A site with no row on the page must list none, rather than all.
    if (BY_VALUE.includes(control.id)) control.add(new Option(value, value, false, true));
    else control.value = FIRST_VIEW[control.id];
  }
  applyBlindness();
}

/** The order and some filters would give the suggestion away too. */
function applyBlindness() {
  document.body.classList.toggle("blind", isBlind());
  for (const option of document.querySelectorAll("option.leads")) option.disabled = isBlind();
  if (!isBlind()) return;
  (byId("suggested") ?? byId("cause")).value = "";
  if (byId("show").value === "flagged") byId("show").value = "all";
  if (byId("sort").selectedOptions[0].disabled) byId("sort").value = "mixed";
}

function changeView() {
  remember("view", { edition: settings.edition, values: view(), isBlind: isBlind() });
  list();
}

function toggleBlindness() {
  const [row, wasInView] = [current, current && isInView(current)];
  applyBlindness();
  changeView();
  if (wasInView) goTo(listed.includes(row) ? row : current);
}

function showRows(values) {
  setView(values);
  changeView();
  goToOpenRow();
}

function followLink(event) {
  const link = event.target.closest("[data-filter]");
  if (!link) return;
  event.preventDefault();
  const wanted = JSON.parse(link.dataset.filter);
  if (wanted.suggested || wanted.cause || wanted.show === "flagged") byId("hide").checked = false;
  setView({ show: "all", sort: "doubt", ...wanted });
  changeView();
  // With the filters in sight where they fit, so that it is plain which rows these are.
  byId("review").scrollIntoView();
  if (listed.length) goTo(listed[0], { staysIfReadable: true });
}

function startFilters() {
  for (const id of BY_VALUE) {
    const shown = (card) => card.querySelector(`.role.${id} b`)?.textContent ?? card.dataset[id];
    const texts = new Map(cards.map((card) => [card.dataset[id], shown(card)]));
    const values = [...texts.keys()].filter(Boolean).sort(collator.compare);
    byId(id).append(...values.map((value) => new Option(texts.get(value), value)));
  }
  for (const show of ["batch", "unlabelled"].filter((each) => !cards.some(SHOWS[each]))) {
    byId("show").querySelector(`[value=${show}]`).remove();
  }
  byId("from").parentElement.hidden = !nBatch;

  // Whoever looks for a site or an id means the whole page, unless they have asked for the batch.
  let [hasChosenShow, isWidened] = [false, false];
  for (const control of controls) {
    control.oninput = () => {
      const show = byId("show");
      if (control === show) [hasChosenShow, isWidened] = [true, false];
      else if (isWidened && !isNarrowed()) [show.value, isWidened] = [FIRST_VIEW.show, false];
      else if (!hasChosenShow && show.value === FIRST_VIEW.show && isNarrowed()) {
        [show.value, isWidened] = ["all", true];
      }
      changeView();
    };
  }
  byId("hide").onchange = toggleBlindness;
  byId("start")?.addEventListener("click", () => showRows({ from: view().from, to: view().to }));
  byId("go-on").onclick = () => showRows({ show: isBatchLeft() ? "batch" : "all" });
  addEventListener("click", followLink);

  const saved = recall("view");
  byId("hide").checked = Boolean(saved?.isBlind);
  setView(saved?.edition === settings.edition ? saved.values : {});
}
