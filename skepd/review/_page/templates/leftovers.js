/* Answers in this browser that the page must not take for its own, and must not lose either. */

function offer(isUrgent, text, action, onclick) {
  const button = element("button", { type: "button", onclick }, action);
  const line = element("p", { className: "leftover" }, element("span", {}, text), button);
  byId(isUrgent ? "leftovers" : "old-leftovers").append(line);
}

function offerToAdopt(isUrgent, records, describe) {
  const isNew = (record) => !answers.records.has(record.mark);
  const found = records.filter((record) => isNew(record) && !isHandedIn(record));
  if (!found.length) return;
  offer(isUrgent, describe(counted(found.length, "answer")), "Use them here", (event) => {
    answers.change(found.filter(isNew).map((each) => [each.mark, { ...each, data: settings.data }]));
    event.target.parentElement.remove();
    paintAll();
    goToOpenRow();
  });
}

/** They go in a file of their own, so that they cannot spoil the download for this data. */
function offerChangedRows(isPending) {
  const unfit = answers.setAside().filter((record) => answers.isPending(record) === isPending);
  for (const data of new Set(unfit.map((record) => record.data))) {
    const records = unfit.filter((record) => record.data === data);
    const header = recall(`data/${data}`)?.header ?? settings.header;
    offer(
      isPending,
      `${isPending ? "Set aside" : "Downloaded before"}: ${counted(records.length, "answer")} ` +
        "from an earlier version of this page, whose rows have changed since or come from other " +
        "data. They hold only for the rows that it showed.",
      "Save as a separate file",
      () => save(records, header, "answers-set-aside"),
    );
  }
}

/** Another copy may be a colleague's, or this very page before it was moved or mailed again. */
function offerOtherCopies(isUrgent) {
  const paths = new Set([...recallAll(STORAGE).keys()].map((name) => name.split("/")[0]));
  for (const path of paths) {
    if (`${STORAGE}${path}/` === OWN_STORAGE) continue;
    const file = decodeURIComponent(path).replace(/(%[0-9A-F]{2})+/g, decodeURIComponent);
    offerToAdopt(
      isUrgent,
      new Answers(`${STORAGE}${path}/`).due(),
      (some) => `Another copy of this page, ${file}, has ${some} in this browser.`,
    );
  }
}

/** skepd 0.2.0 did not note what a row showed, so only the reviewer can vouch for these. */
function offerFirstStorage(isUrgent) {
  const found = [...recallAll(settings.firstStorage)].filter(
    ([key, answer]) => /^k\d-/.test(key) && cellOf(answer),
  );
  const blanks = JSON.stringify(settings.header.slice(2).map(() => ""));
  const records = found.map(([key, answer]) => {
    const row = cardWithId.get(idIn(key))?.dataset ?? { mark: key.slice(3, 24), cells: blanks };
    return recordOf({ mark: row.mark, cells: row.cells, key }, answer);
  });
  offerToAdopt(
    isUrgent,
    records,
    (some) =>
      `A page of an older skepd left ${some} in this browser, for rows with the same ids and ` +
      "labels. Use them only if that page showed the same data.",
  );
}

function offerLeftovers() {
  const isFresh = !answers.due().length;
  offerChangedRows(true);
  offerChangedRows(false);
  offerOtherCopies(isFresh);
  offerFirstStorage(isFresh);
}
