/* Answers as a CSV file. */

function save(records, header, name) {
  const lines = records.map(({ cells, key }) => [...cells, key]);
  lines.sort((a, b) => collator.compare(a[0], b[0]));
  const quoted = (cell) => `"${cell.replaceAll('"', '""')}"`;
  const csv = [header, ...lines].map((line) => line.map(quoted).join(",") + "\r\n").join("");
  const href = URL.createObjectURL(new Blob(["\ufeff", csv], { type: "text/csv" }));
  // With the time in its name, no file replaces an earlier one or a colleague's.
  const now = new Date(Date.now() - 60_000 * new Date().getTimezoneOffset()).toISOString();
  const download = `${name}-${now.slice(0, 10)}-${now.slice(11, 19).replaceAll(":", "")}.csv`;
  element("a", { href, download }).click();
  answers.noteDownload(records);
  paintProgress();
  notify(`${counted(records.length, "answer")} in ${download}`);
}

function download() {
  const due = answers.due();
  if (!due.length) return notify("There is no answer to download yet.");
  const part = isSplit() ? `-rows-${partOfBatch().join("-to-")}` : "";
  save(due, settings.header, `answers-round-${settings.round}${part}`);
}
