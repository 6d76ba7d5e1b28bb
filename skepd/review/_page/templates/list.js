/* The list of rows, which grows as it is needed. */

const PAGE_SIZE = 50;

let chosen = []; // what the progress counts
let listed = []; // the same, or only its answered or unanswered rows
let nShown = 0;

function list() {
  chosen = chosenRows();
  listed = chosen.filter(SHOWS[byId("show").value]);
  byId("rows").replaceChildren();
  nShown = 0;
  showUpTo(PAGE_SIZE);
  paintProgress();
  const first = listed.find(isOpen) ?? listed[0] ?? null;
  if (first) show(first);
  choose(first);
}

function showUpTo(number) {
  for (const card of listed.slice(nShown, number)) {
    if (!card.querySelector(".choices")) addChoices(card);
    paintRow(card);
    byId("rows").append(card);
    nShown += 1;
  }
  byId("more").hidden = nShown === listed.length;
  byId("listed").textContent = listed.length
    ? `Showing ${count(nShown)} of ${count(listed.length)}`
    : "No row on this page matches these filters.";
  byId("printed").textContent = `Printed below: ${counted(nShown, "row")}. ${filtersInWords()}`;
}

function show(card) {
  if (!card.isConnected) showUpTo(listed.indexOf(card) + PAGE_SIZE);
}

function filtersInWords() {
  const words = ["show", ...BY_VALUE, "search"].map(byId).filter(({ value }) => value).map((control) => {
    const name = control.parentElement.firstChild.textContent.trim();
    return `\u2068${name}\u2069\u200e: \u2068${control.selectedOptions?.[0].text ?? control.value}\u2069.`;
  });
  return [...words, isSplit() ? `Rows ${partOfBatch().join(" to ")} of the batch.` : ""].join(" ");
}

function paintAll() {
  listed.slice(0, nShown).forEach(paintRow);
  paintProgress();
}

function startList() {
  byId("more").onclick = () => showUpTo(nShown + PAGE_SIZE);
  addEventListener("beforeprint", () => showUpTo(listed.length));
  list();
}
